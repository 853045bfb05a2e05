package auth

import (
	"bufio"
	"crypto/sha256"
	"encoding/hex"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
	"github.com/stretchr/testify/require"
	"github.com/valyala/fasthttp"
)

var signedAt = time.Date(2026, 5, 1, 23, 59, 0, 0, time.UTC)

// signed returns the text of a request that the AWS SDK has signed.
func signed(t testing.TB, presign bool) string {
	const body = `{"TableName":"orders"}`
	request, err := http.NewRequestWithContext(t.Context(), http.MethodPost,
		"http://db.test:8000/millrace/a%20b/c?z=1&a=x%20y%2Bz&a=%C3%A9&a-b=&X-Amz-Expires=3600", strings.NewReader(body))
	require.NoError(t, err)
	request.Header = http.Header{
		"Content-Type": {"application/x-amz-json-1.0"},
		"X-Amz-Target": {"DynamoDB_20120810.DescribeTable"},
		"X-Note":       {"one   two", "three"},
	}
	key, digest := aws.Credentials{AccessKeyID: "READER", SecretAccessKey: "readsecret"}, sha256.Sum256([]byte(body))
	if presign {
		var address string
		address, _, err = v4.NewSigner().PresignHTTP(t.Context(), key, request, hex.EncodeToString(digest[:]), service, "eu-west-2", signedAt)
		require.NoError(t, err)
		request.Header.Del("X-Amz-Target") // now in the query
		request.URL, err = url.Parse(address)
	} else {
		err = v4.NewSigner().SignHTTP(t.Context(), key, request, hex.EncodeToString(digest[:]), service, "eu-west-2", signedAt)
	}
	require.NoError(t, err)
	var text strings.Builder
	require.NoError(t, request.Write(&text))
	return text.String()
}

func read(text string) (*fasthttp.Request, error) {
	request := new(fasthttp.Request)
	return request, request.ReadLimitBody(bufio.NewReader(strings.NewReader(text)), 1<<10)
}

func verify(keys *Keys, request *fasthttp.Request, now time.Time) (readOnly bool, err error) {
	claim, err := keys.Claim(request, now)
	if err != nil {
		return false, err
	}
	return claim.Verify(request, request.Body())
}

func TestSignatures(t *testing.T) {
	keys, err := parse([]byte(credentials))
	require.NoError(t, err)
	for presign, lifetime := range map[bool]time.Duration{false: maxSkew, true: time.Hour} {
		text := signed(t, presign)
		request, err := read(text)
		require.NoError(t, err)
		require.Equal(t, "eu-west-2", string(Region(request)))
		for _, age := range []time.Duration{0, lifetime, -maxSkew} {
			readOnly, err := verify(keys, request, signedAt.Add(age))
			require.NoError(t, err)
			require.True(t, readOnly)
		}
		_, err = verify(keys, request, signedAt.Add(lifetime+time.Second))
		require.ErrorContains(t, err, "Signature expired")
		_, err = verify(keys, request, signedAt.Add(-maxSkew-time.Second))
		require.ErrorContains(t, err, "Signature not yet current")

		for change, want := range map[[2]string]string{
			{"orders", "ledger"}:             "InvalidSignatureException",
			{"DescribeTable", "DeleteTable"}: "InvalidSignatureException",
			{"db.test", "db.example"}:        "InvalidSignatureException",
			{"/c?", "/d?"}:                   "InvalidSignatureException",
			{"z=1", "z=2"}:                   "InvalidSignatureException",
			{"three", "four"}:                "InvalidSignatureException",
			{"235900Z", "235901Z"}:           "InvalidSignatureException",
			{"eu-west-2", "eu-west-1"}:       "InvalidSignatureException",
			{"READER", "WRITER"}:             "InvalidSignatureException",
			{"READER", "NOBODY"}:             "UnrecognizedClientException",
			{"host", "hose"}:                 "IncompleteSignatureException",
			{"Signature=", "Signed="}:        "IncompleteSignatureException",
		} {
			request, err := read(strings.Replace(text, change[0], change[1], 1))
			require.NoError(t, err)
			_, err = verify(keys, request, signedAt)
			var refusal *Refusal
			require.ErrorAs(t, err, &refusal, change)
			require.Equal(t, want, refusal.Name, change)
		}
	}
}

func TestOperationMustBeSigned(t *testing.T) {
	keys, err := parse([]byte(credentials))
	require.NoError(t, err)
	request, err := read(signed(t, true))
	require.NoError(t, err)
	request.Header.Set("X-Amz-Target", "DynamoDB_20120810.DeleteTable")
	_, err = verify(keys, request, signedAt)
	require.ErrorContains(t, err, "'X-Amz-Target' must be a 'SignedHeader'")
}

func FuzzVerify(f *testing.F) {
	keys, err := parse([]byte(credentials))
	require.NoError(f, err)
	f.Add(signed(f, false))
	f.Add(signed(f, true))
	f.Fuzz(func(t *testing.T, text string) {
		request, err := read(text)
		if err != nil {
			return
		}
		if readOnly, err := verify(keys, request, signedAt); err == nil {
			require.True(t, readOnly)
			require.JSONEq(t, `{"TableName":"orders"}`, string(request.Body()))
		}
	})
}
