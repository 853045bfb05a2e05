package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/millrace-db/millrace/internal/node"
)

// Probe asks one health check.
type Probe struct {
	URL     *url.URL      `arg:"" default:"http://127.0.0.1:8000/readyz" help:"The check to ask (default: ${default})."`
	TLSCA   string        `name:"tls-ca" placeholder:"FILE" help:"Authorities that sign the service's certificate (default: the system's)."`
	Timeout time.Duration `default:"3s" help:"How long to wait for the answer."`
}

// Help describes the command.
func (c *Probe) Help() string {
	return `Examples:

  millrace probe
  millrace probe https://writer-1:8000/healthz --tls-ca ca.pem`
}

// Validate checks the flags.
func (c *Probe) Validate() error {
	if c.Timeout <= 0 {
		return errors.New("--timeout must be positive")
	}
	return checkHTTP("the check", c.URL)
}

// Run returns an error unless the answer is 200.
func (c *Probe) Run(ctx context.Context) error {
	_, trust, err := node.TLSFiles{CA: c.TLSCA}.Load()
	if err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, c.URL.String(), nil)
	if err != nil {
		return err
	}
	client := http.Client{Timeout: c.Timeout, Transport: &http.Transport{TLSClientConfig: trust}}
	response, err := client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode == http.StatusOK {
		return nil
	}
	reason, _ := io.ReadAll(io.LimitReader(response.Body, 1<<10)) // the status is answer enough
	return fmt.Errorf("%s: %s", response.Status, strings.TrimSpace(string(reason)))
}
