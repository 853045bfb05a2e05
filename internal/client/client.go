// Package client reaches a Millrace server, or any other DynamoDB endpoint, for operator commands.
//
// Invariants:
//  1. Every request goes to the endpoint that was named, whatever the AWS configuration says.
//  2. No instance or container metadata service is ever asked for anything.
//  3. An error that has passed through Explain says what to do about it.
package client

import (
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodbstreams"

	"github.com/millrace-db/millrace/internal/awsenv"
)

// idleConnections is above any command's parallelism, so that connections are reused.
const idleConnections = 1024

// Client is an endpoint with the credentials and trusted certificates to reach it.
type Client struct {
	URL      *url.URL
	DynamoDB *dynamodb.Client
	Streams  *dynamodbstreams.Client
	config   aws.Config
}

// New prepares a client and sends nothing. Credentials, region and AWS_CA_BUNDLE come from the
// usual AWS variables and profile; without any, requests are signed with a placeholder key.
func New(ctx context.Context, endpoint string, options ...awsenv.Option) (*Client, error) {
	address, err := url.Parse(strings.TrimRight(endpoint, "/"))
	if err != nil || address.Host == "" || (address.Scheme != "http" && address.Scheme != "https") {
		return nil, fmt.Errorf("the endpoint %q is not a URL such as http://127.0.0.1:8000", endpoint)
	}
	cfg, err := awsenv.Load(ctx, append([]awsenv.Option{
		config.WithHTTPClient(awshttp.NewBuildableClient().WithTransportOptions(func(t *http.Transport) {
			t.MaxIdleConns, t.MaxIdleConnsPerHost = idleConnections, idleConnections
		})),
	}, options...)...)
	if err != nil {
		return nil, err
	}
	if cfg.Credentials == nil {
		cfg.Credentials = credentials.NewStaticCredentialsProvider("millrace", "millrace", "")
	}
	base, sdk := aws.String(address.String()), cfg.Copy()
	sdk.HTTPClient = PlainBodies{cfg.HTTPClient}
	return &Client{
		URL:      address,
		DynamoDB: dynamodb.NewFromConfig(sdk, func(o *dynamodb.Options) { o.BaseEndpoint = base }),
		Streams:  dynamodbstreams.NewFromConfig(sdk, func(o *dynamodbstreams.Options) { o.BaseEndpoint = base }),
		config:   cfg,
	}, nil
}

// PlainBodies hides the WriteTo method of the SDK's request bodies. The SDK closes a body as soon
// as the reply begins, and WriteTo then fails with io.EOF. If the server is quick, net/http has
// yet to make its last read, takes that for a failed write, and cuts the reply off.
type PlainBodies struct{ aws.HTTPClient }

// Do sends a request.
func (p PlainBodies) Do(request *http.Request) (*http.Response, error) {
	if request.ContentLength > 0 {
		request.Body = struct{ io.ReadCloser }{request.Body}
	}
	return p.HTTPClient.Do(request)
}

// TLSConfig returns the settings for a connection that the caller dials itself.
func (c *Client) TLSConfig() *tls.Config {
	settings := c.config.HTTPClient.(*awshttp.BuildableClient).GetTransport().TLSClientConfig
	settings.ServerName, settings.NextProtos = c.URL.Hostname(), nil
	return settings
}
