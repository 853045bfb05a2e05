package cli

import (
	"context"
	"encoding/json"
	"io"
	"net/url"

	"github.com/millrace-db/millrace/internal/client"
)

// Client is embedded by every command that talks to a server.
type Client struct {
	Endpoint string `default:"http://127.0.0.1:8000" placeholder:"URL" help:"Server to talk to (default: ${default}). Credentials come from the usual AWS variables or profile."`
}

// Connect returns the endpoint's client. Its DynamoDB and Streams fields are AWS SDK clients,
// whose errors its Explain method rewords for a person.
func (c *Client) Connect(ctx context.Context) (*client.Client, error) {
	return client.New(ctx, c.Endpoint)
}

// Request sends a signed request to /millrace/PATH and returns the body of a successful reply,
// which the caller closes. Any other outcome is an error that says what to do.
func (c *Client) Request(ctx context.Context, method, path string, query url.Values, body []byte) (io.ReadCloser, error) {
	server, err := c.Connect(ctx)
	if err != nil {
		return nil, err
	}
	return server.Admin(ctx, method, path, query, body)
}

// exchange sends a request to /millrace/PATH as JSON, and reads the reply likewise.
func (c *Client) exchange(ctx context.Context, method, path string, request, reply any) (err error) {
	var body []byte
	if request != nil {
		if body, err = json.Marshal(request); err != nil {
			return err
		}
	}
	response, err := c.Request(ctx, method, path, nil, body)
	if err != nil {
		return err
	}
	defer response.Close()
	return json.NewDecoder(response).Decode(reply)
}
