package harness

import (
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodbstreams"
	"github.com/aws/smithy-go"
	smithyhttp "github.com/aws/smithy-go/transport/http"
	"github.com/stretchr/testify/require"

	"github.com/millrace-db/millrace/internal/client"
)

const (
	region   = "us-east-1"
	dummyKey = "test"
)

// Client is the AWS SDK's DynamoDB client, with helpers that fail the test which made it.
type Client struct {
	*dynamodb.Client
	Streams  *dynamodbstreams.Client
	Endpoint string

	t      testing.TB
	config aws.Config
}

// ClientOption changes a client's configuration.
type ClientOption func(*aws.Config)

// WithRetries restores the SDK's default retries, which would otherwise hide errors from tests.
func WithRetries() ClientOption {
	return func(c *aws.Config) { c.Retryer = nil }
}

// WithCredentials signs requests with the given key.
func WithCredentials(accessKey, secretKey string) ClientOption {
	return func(c *aws.Config) {
		c.Credentials = credentials.NewStaticCredentialsProvider(accessKey, secretKey, "")
	}
}

// WithHeader adds a header to every request of the SDK.
func WithHeader(name, value string) ClientOption {
	return func(c *aws.Config) { c.APIOptions = append(c.APIOptions, smithyhttp.SetHeaderValue(name, value)) }
}

// WithIndexReads asks for "strong" or "eventual" reads of global indexes, whatever the server's default.
func WithIndexReads(mode string) ClientOption { return WithHeader("X-Millrace-Index-Read", mode) }

// Connect returns a client of the server at the URL endpoint.
func Connect(t testing.TB, endpoint string, options ...ClientOption) *Client {
	transport := &http.Transport{MaxIdleConnsPerHost: 64}
	t.Cleanup(transport.CloseIdleConnections)
	config := aws.Config{
		Region:       region,
		BaseEndpoint: &endpoint,
		Credentials:  credentials.NewStaticCredentialsProvider(dummyKey, dummyKey, ""),
		HTTPClient:   client.PlainBodies{HTTPClient: &http.Client{Transport: transport, Timeout: Patience}},
		Retryer:      func() aws.Retryer { return aws.NopRetryer{} },
	}
	for _, option := range options {
		option(&config)
	}
	return &Client{
		Client:   dynamodb.NewFromConfig(config),
		Streams:  dynamodbstreams.NewFromConfig(config),
		Endpoint: endpoint,
		t:        t,
		config:   config,
	}
}

// Reply is an HTTP response.
type Reply struct {
	Status int
	Header http.Header
	Body   string
}

// Call sends a signed DynamoDB operation with a literal body, for requests that the SDK would not send.
func (c *Client) Call(operation, body string) Reply {
	c.t.Helper()
	return c.Send(http.MethodPost, "/", body, http.Header{
		"Content-Type": {"application/x-amz-json-1.0"},
		"X-Amz-Target": {"DynamoDB_20120810." + operation},
	})
}

// Send sends any signed request. The header may be nil.
func (c *Client) Send(method, path, body string, header http.Header) Reply {
	c.t.Helper()
	ctx := c.t.Context()
	request, err := http.NewRequestWithContext(ctx, method, c.Endpoint+path, strings.NewReader(body))
	must(c.t, err)
	if header != nil {
		request.Header = header.Clone()
	}
	key, err := c.config.Credentials.Retrieve(ctx)
	must(c.t, err)
	bodyHash := fmt.Sprintf("%x", sha256.Sum256([]byte(body)))
	must(c.t, v4.NewSigner().SignHTTP(ctx, key, request, bodyHash, "dynamodb", region, time.Now()))
	reply, err := exchange(c.config.HTTPClient, request)
	must(c.t, err)
	return reply
}

// fetch sends an unsigned GET on a connection of its own.
func fetch(url string) (Reply, error) {
	request, err := http.NewRequest(http.MethodGet, url, nil)
	if err != nil {
		return Reply{}, err
	}
	return exchange(&http.Client{Transport: &http.Transport{DisableKeepAlives: true}, Timeout: Patience}, request)
}

func exchange(sender aws.HTTPClient, request *http.Request) (Reply, error) {
	response, err := sender.Do(request)
	if err != nil {
		return Reply{}, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	return Reply{Status: response.StatusCode, Header: response.Header, Body: string(body)}, err
}

// RequireError requires an error from the server with the given code, such as "ValidationException",
// and a message that contains the given text.
func RequireError(t testing.TB, err error, code, text string) {
	t.Helper()
	var refusal smithy.APIError
	require.ErrorAs(t, err, &refusal)
	require.Equal(t, code, refusal.ErrorCode(), refusal.ErrorMessage())
	require.Contains(t, refusal.ErrorMessage(), text)
}
