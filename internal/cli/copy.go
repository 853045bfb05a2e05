package cli

import (
	"cmp"
	"context"
	"regexp"

	"github.com/aws/aws-sdk-go-v2/config"

	"github.com/millrace-db/millrace/internal/client"
	"github.com/millrace-db/millrace/internal/transfer"
)

// Copy is `millrace copy`.
type Copy struct {
	Client      `embed:""`
	From        string `required:"" placeholder:"URL" help:"DynamoDB endpoint to copy from."`
	Table       string `required:"" placeholder:"NAME" help:"Table to copy."`
	As          string `placeholder:"NAME" help:"Name of the copy (default: the same)."`
	FromProfile string `placeholder:"NAME" help:"AWS profile for the source, if its credentials differ from the destination's."`
	FromRegion  string `placeholder:"REGION" help:"Region of the source (default: that in its address, else the configured one)."`
	Parallel    int    `default:"32" help:"Batches to write at once; Millrace, which takes far larger ones, gets a sixteenth as many. An eighth as many segments are scanned."`
}

// Help gives examples.
func (c *Copy) Help() string {
	return `Creates the table with the source's keys, indexes, stream, tags and time to live, then copies its items. If the table exists with the same keys, items are put into it, so an interrupted copy can be run again.

Examples:

  millrace copy --from https://dynamodb.eu-west-1.amazonaws.com --from-profile work --table orders
  millrace copy --from http://127.0.0.1:8000 --table orders --as orders-trial`
}

var awsRegion = regexp.MustCompile(`\.([a-z]+(?:-[a-z]+)+-\d+)\.(?:vpce\.)?(?:amazonaws\.com|api\.aws)\b`)

// Run copies the table.
func (c *Copy) Run(ctx context.Context) error {
	region := c.FromRegion
	if match := awsRegion.FindStringSubmatch(c.From); match != nil {
		region = cmp.Or(region, match[1])
	}
	source, err := client.New(ctx, c.From, config.WithSharedConfigProfile(c.FromProfile), config.WithRegion(region))
	if err != nil {
		return err
	}
	destination, err := c.Connect(ctx)
	if err != nil {
		return err
	}
	return runTransfer("Copied", c.Parallel, func(job transfer.Job) (int64, error) {
		return job.Copy(ctx, transfer.Table{Server: source, Name: c.Table}, transfer.Table{Server: destination, Name: cmp.Or(c.As, c.Table)})
	})
}
