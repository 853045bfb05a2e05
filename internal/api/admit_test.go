package api

import (
	"context"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
	"github.com/stretchr/testify/require"
	"github.com/valyala/fasthttp"

	"github.com/millrace-db/millrace/internal/auth"
)

func TestWithoutKeysOnlyLocalNamesAndOriginsPass(t *testing.T) {
	c := start(t, Config{}).dial()
	at := func(host string, headers ...string) reply {
		return c.send(strings.Replace(post("Echo", "{}", headers...), "localhost", host, 1)).receive()
	}
	for _, host := range []string{"localhost", "LocalHost:8000", "db.localhost:8000", "127.0.0.1:8000", "[::1]:8000"} {
		require.Equal(t, 200, at(host).status, host)
		require.Equal(t, 200, at(host, "Origin: http://"+host).status, host)
	}
	for _, host := range []string{"pages.example", "localhost.pages.example:8000", "127.0.0.1.pages.example", "notlocalhost"} {
		at(host).requireError(t, 400, "AccessDeniedException")
		at(host, "Origin: http://"+host).requireError(t, 400, "AccessDeniedException")
	}
	for _, origin := range []string{"https://pages.example", "null", "http://localhost:3000", "http://localhost:8000.pages.example"} {
		at("localhost:8000", "Origin: "+origin).requireError(t, 400, "AccessDeniedException")
	}
}

func TestRegionComesFromTheSignature(t *testing.T) {
	c := start(t, Config{Operations: []Operation{operation("Region", func(_ context.Context, call *Call) error {
		call.Reply.RawStr(call.Region)
		return nil
	})}}).dial()
	for region, want := range map[string]string{"eu-west-2": "eu-west-2", "local": "local", "": defaultRegion, "a:b": defaultRegion} {
		header := "Authorization: AWS4-HMAC-SHA256 Credential=id/20260101/" + region + "/dynamodb/aws4_request"
		require.Equal(t, want, c.send(post("Region", "{}", header)).receive().body)
	}
}

func TestAccessWithKeys(t *testing.T) {
	file := filepath.Join(t.TempDir(), "credentials")
	require.NoError(t, os.WriteFile(file, []byte("[w]\naws_access_key_id=W\naws_secret_access_key=secret\n"+
		"[r]\naws_access_key_id=R\naws_secret_access_key=secret\nmillrace_read_only=true\n"), 0o600))
	keys, err := auth.Load(file)
	require.NoError(t, err)
	empty := func(*fasthttp.RequestCtx) {}
	c := start(t, Config{Keys: keys, Routes: []Route{
		{"/millrace/read", Reading, empty}, {"/millrace/write", Writing, empty}, {"/millrace/open", Open, empty},
	}}).dial()
	as := func(id, path, body string, header http.Header) reply {
		request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, "http://db.example"+path, strings.NewReader(body))
		require.NoError(t, err)
		request.Header = header
		digest := sha256.Sum256([]byte(body))
		require.NoError(t, v4.NewSigner().SignHTTP(t.Context(), aws.Credentials{AccessKeyID: id, SecretAccessKey: "secret"},
			request, hex.EncodeToString(digest[:]), "dynamodb", "us-east-1", time.Now()))
		require.NoError(t, request.Write(c))
		return c.receive()
	}

	require.Equal(t, 200, as("R", "/millrace/read", "", http.Header{}).status)
	require.Equal(t, 200, as("W", "/millrace/write", "x", http.Header{}).status)
	as("R", "/millrace/write", "x", http.Header{}).requireError(t, 400, "AccessDeniedException")
	compressed := string(fasthttp.AppendGzipBytes(nil, []byte("{}")))
	require.Equal(t, "{}", as("R", "/", compressed, http.Header{"X-Amz-Target": {echo.Target}, "Content-Encoding": {"gzip"}}).body)

	for _, request := range []string{post("Echo", "{}"), post("MadeUp", "{}"), head("GET /millrace/read"), head("GET /millrace/open/../read")} {
		c.send(request).receive().requireError(t, 400, "MissingAuthenticationTokenException")
	}
	for _, path := range []string{"/", "/healthz", "/readyz", "/millrace/open"} {
		require.Equal(t, 200, c.send(head("GET "+path)).receive().status, path)
	}

	basic := func(pair string) string {
		return "Authorization: Basic " + base64.StdEncoding.EncodeToString([]byte(pair))
	}
	require.Equal(t, 401, c.send(head("GET /metrics")).receive().status)
	require.Equal(t, 401, c.send(head("GET /metrics", basic("R:wrong"))).receive().status)
	require.Equal(t, 200, c.send(head("GET /metrics", basic("R:secret"))).receive().status)
	c.send(post("Echo", "{}", basic("W:secret"))).receive().requireError(t, 400, "IncompleteSignatureException")
}
