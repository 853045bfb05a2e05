package cli

import (
	"context"
	"fmt"
	"time"

	"github.com/millrace-db/millrace/internal/demo"
)

// Demo is `millrace demo`.
type Demo struct {
	Client
	Remove bool `help:"Delete the demo's tables instead."`
}

// Help gives examples.
func (*Demo) Help() string {
	return `Creates the tables demo-scores and demo-forum on a running server and fills them. It never touches a table that it did not create.

Examples:

  millrace demo
  millrace demo --remove`
}

// Run loads the tables and says what to try.
func (c *Demo) Run(ctx context.Context) error {
	server, err := c.Connect(ctx)
	if err != nil {
		return err
	}
	if c.Remove {
		return server.Explain(demo.Remove(ctx, server))
	}
	count, err := demo.Load(ctx, server, time.Now())
	if err != nil {
		return server.Explain(err)
	}
	fmt.Printf(`Loaded %d items into demo-scores and demo-forum.

Browse them at %[2]s/millrace/console, or ask for the five best players of a game:

  aws dynamodb query --endpoint-url %[2]s --table-name demo-scores --index-name by_game \
    --key-condition-expression 'game = :g' --expression-attribute-values '{":g": {"S": "comet-chase"}}' \
    --no-scan-index-forward --limit 5
`, count, server.URL)
	return nil
}
