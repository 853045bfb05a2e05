package client

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"time"

	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
)

// ContentType is that of DynamoDB's requests and replies.
const ContentType = "application/x-amz-json-1.0"

// Target returns the X-Amz-Target header of an operation.
func Target(operation string) string {
	if operation == "GetRecords" {
		return "DynamoDBStreams_20120810." + operation
	}
	return "DynamoDB_20120810." + operation
}

var signer = v4.NewSigner()

// Sign adds a SigV4 signature to a request that has the given body.
func (c *Client) Sign(request *http.Request, body []byte) error {
	key, err := c.config.Credentials.Retrieve(request.Context())
	if err != nil {
		return fmt.Errorf("load AWS credentials: %w", err)
	}
	hash := sha256.Sum256(body)
	return signer.SignHTTP(request.Context(), key, request, hex.EncodeToString(hash[:]), "dynamodb", c.config.Region, time.Now())
}

// Admin sends a signed request to /millrace/PATH and returns the body of a successful reply,
// which the caller closes. The error is already explained.
func (c *Client) Admin(ctx context.Context, method, path string, query url.Values, body []byte) (io.ReadCloser, error) {
	address := c.URL.JoinPath("millrace", path)
	address.RawQuery = query.Encode()
	reply, err := c.send(ctx, method, address, http.Header{"Content-Type": {"application/json"}}, body)
	if err != nil {
		return nil, c.Explain(err)
	}
	return reply.Body, nil
}

// Post makes one attempt at a request to /millrace/PATH. A refusal is an *Error.
func (c *Client) Post(ctx context.Context, path string, body []byte) ([]byte, error) {
	return c.exchange(ctx, c.URL.JoinPath("millrace", path), http.Header{"Content-Type": {"application/octet-stream"}}, body)
}

// Call makes one attempt at a DynamoDB operation whose request and reply are JSON text.
// A refusal is an *Error.
func (c *Client) Call(ctx context.Context, operation string, body []byte) ([]byte, error) {
	// As with the AWS SDKs, the reply is not compressed: that would take longer than making it.
	header := http.Header{"Content-Type": {ContentType}, "X-Amz-Target": {Target(operation)}, "Accept-Encoding": {"identity"}}
	return c.exchange(ctx, c.URL, header, body)
}

func (c *Client) exchange(ctx context.Context, address *url.URL, header http.Header, body []byte) ([]byte, error) {
	reply, err := c.send(ctx, http.MethodPost, address, header, body)
	if err != nil {
		return nil, err
	}
	defer reply.Body.Close()
	const mostPresumed = 16 << 20
	text := bytes.NewBuffer(make([]byte, 0, min(reply.ContentLength, mostPresumed)+bytes.MinRead))
	_, err = text.ReadFrom(reply.Body)
	return text.Bytes(), err
}

func (c *Client) send(ctx context.Context, method string, address *url.URL, header http.Header, body []byte) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, method, address.String(), bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header = header
	if err := c.Sign(request, body); err != nil {
		return nil, err
	}
	reply, err := c.config.HTTPClient.Do(request)
	if err != nil {
		return nil, err
	}
	if reply.StatusCode/100 == 2 {
		return reply, nil
	}
	defer reply.Body.Close()
	text, _ := io.ReadAll(io.LimitReader(reply.Body, maxErrorSize)) // the status alone is an answer
	return nil, ParseError(reply.StatusCode, text)
}
