package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/millrace-db/millrace/internal/node"
	"github.com/millrace-db/millrace/internal/placement"
)

const (
	leastMemory = 256 << 20
	// leastServeMemory has room for the dozen blocks that JetStream holds while every role is busy.
	leastServeMemory = 384 << 20
	mostWeight       = 1e6
)

// ServiceFlags is what every role takes.
type ServiceFlags struct {
	NetworkFlags
	Partitions int    `default:"1" help:"Partitions of a new database. Counts only at its first start."`
	IndexReads string `enum:"strong,eventual," default:"" placeholder:"strong|eventual" help:"Whether a GSI read waits for all acknowledged writes (default: strong under serve without --index-lag, else eventual)."`
	Memory     Size   `default:"1GiB" help:"Memory to stay within."`
	ArchiveFlags
	LogFlags
}

// WriterFlags is what a process that owns partitions takes.
type WriterFlags struct {
	History     time.Duration `default:"24h" help:"How long the log is kept beyond what a rebuild needs."`
	HistorySize Size          `default:"1GiB" help:"The most log that --history keeps for each partition."`
}

// IndexerFlags is what a process that builds indexes takes.
type IndexerFlags struct {
	IndexLag time.Duration `placeholder:"DURATION" help:"Hold indexes back by this long, to test code against stale ones."`
}

func (f *ServiceFlags) config(role placement.Role, data string) node.Config {
	return node.Config{
		Role:             role,
		Data:             data,
		Memory:           int64(f.Memory),
		Logger:           f.logger(),
		Network:          f.network(),
		Partitions:       f.Partitions,
		Weight:           1,
		StrongIndexReads: f.IndexReads == "strong",
		BucketRoot:       f.BucketRoot,
	}
}

func (f *WriterFlags) addTo(config *node.Config) {
	config.History, config.HistoryBytes = f.History, uint64(f.HistorySize)
}

// runNode serves until the context ends. It tells announce, if any, where requests are accepted.
func runNode(ctx context.Context, config node.Config, announce func(url string)) error {
	switch {
	case config.Memory < leastMemory, config.Memory < leastServeMemory && config.Role == placement.All:
		return usageError("--memory must be at least 256MiB, and 384MiB for serve")
	case config.Partitions < 1 || config.Partitions > placement.MostPartitions:
		return usageError(fmt.Sprintf("--partitions must be from 1 to %d", placement.MostPartitions))
	case !(config.Weight > 0 && config.Weight <= mostWeight): // which NaN fails too
		return usageError("--weight must be above 0 and at most a million")
	case config.History < 0 || config.IndexLag < 0:
		return usageError("--history and --index-lag cannot be negative")
	case config.Data == "" && config.Role != placement.Router:
		return usageError("--data must name a directory")
	}
	tuneRuntime(config)
	n, err := node.Open(ctx, config)
	if ctx.Err() != nil && err != nil {
		return nil //nolint:nilerr // asked to stop while waiting for the log
	} else if err != nil {
		return err
	}
	if announce != nil {
		announce(n.URL())
	}
	return n.Run(ctx)
}

// Serve runs every role and the log in one process.
type Serve struct {
	Data *string `placeholder:"DIR" help:"Directory for the data (default: ./millrace-data)."`
	Temp bool    `help:"Keep the data in a new temporary directory, delete it on exit, and print the endpoint's URL."`
	ServiceFlags
	WriterFlags
	IndexerFlags
	EmbeddedLogFlags
	ElasticFlags
}

// Help gives examples.
func (*Serve) Help() string {
	return `Point any AWS SDK or tool at the endpoint, or open it in a browser. A write is acknowledged once it is on disk.

Examples:

  millrace serve
  millrace serve --data /var/lib/millrace --listen 0.0.0.0:8000 --credentials /etc/millrace/credentials
  millrace serve --temp --listen 127.0.0.1:0 --index-lag 1s`
}

// Run serves until the context ends.
func (c *Serve) Run(ctx context.Context) (err error) {
	config := c.ServiceFlags.config(placement.All, "./millrace-data")
	c.WriterFlags.addTo(&config)
	c.EmbeddedLogFlags.addTo(&config.Network)
	config.IndexLag, config.Policy = c.IndexLag, c.Policy
	// Strong reads would hide the lag from the code that it is meant to test.
	config.StrongIndexReads = config.StrongIndexReads || c.IndexReads == "" && c.IndexLag == 0
	if c.Data != nil {
		config.Data = *c.Data
	}
	if !c.Temp {
		return runNode(ctx, config, nil)
	}
	if c.Data != nil {
		return usageError("--temp keeps nothing, so it cannot go with --data or MILLRACE_DATA")
	}
	if config.Data, err = os.MkdirTemp("", "millrace-"); err != nil {
		return err
	}
	config.Logger.Warn("all data will be deleted on exit", "data", config.Data)
	err = runNode(ctx, config, func(url string) { fmt.Println(url) })
	return errors.Join(err, os.RemoveAll(config.Data))
}

// Writer owns partitions.
type Writer struct {
	Data   string  `required:"" placeholder:"DIR" help:"Directory for this service's copy of its partitions."`
	Weight float64 `default:"1" help:"This writer's share of the partitions, relative to the others'."`
	MemberFlags
	ServiceFlags
	WriterFlags
	ElasticFlags
}

// Help gives examples.
func (*Writer) Help() string {
	return `Waits for the log, takes its share of the partitions, and serves writes and consistent reads. Its directory can be rebuilt from the log.

Examples:

  millrace writer --nats nats://127.0.0.1:4222 --data ./writer-1 --listen 127.0.0.1:8001
  writer --nats nats://127.0.0.1:4222 --data ./writer-2 --listen 127.0.0.1:8002 --weight 2`
}

// Run serves until the context ends.
func (c *Writer) Run(ctx context.Context) error {
	config := c.ServiceFlags.config(placement.Writer, c.Data)
	c.WriterFlags.addTo(&config)
	c.MemberFlags.addTo(&config.Network)
	config.Weight, config.Policy = c.Weight, c.Policy
	return runNode(ctx, config, nil)
}

// Indexer builds global indexes and change streams.
type Indexer struct {
	Data   string  `required:"" placeholder:"DIR" help:"Directory for this service's indexes."`
	Weight float64 `default:"1" help:"This indexer's share of the indexes, relative to the others'."`
	MemberFlags
	ServiceFlags
	IndexerFlags
}

// Help gives examples.
func (*Indexer) Help() string {
	return `Waits for the log and takes its share of the global indexes. Its directory can be rebuilt from the log.

Examples:

  millrace indexer --nats nats://127.0.0.1:4222 --data ./indexer-1 --listen 127.0.0.1:8011
  indexer --nats nats://127.0.0.1:4222 --data ./indexer-2 --listen 127.0.0.1:8012`
}

// Run serves until the context ends.
func (c *Indexer) Run(ctx context.Context) error {
	config := c.config(placement.Indexer, c.Data)
	c.addTo(&config.Network)
	config.Weight, config.IndexLag = c.Weight, c.IndexLag
	return runNode(ctx, config, nil)
}

// Reader serves eventual reads from its own copy of every partition.
type Reader struct {
	Data string `placeholder:"DIR" help:"Directory for this service's copy of the tables. Without it, the reader only routes."`
	MemberFlags
	ServiceFlags
}

// Help gives examples.
func (*Reader) Help() string {
	return `Accepts every operation, answers eventual reads from its own copy, and forwards the rest.

Examples:

  millrace reader --nats nats://127.0.0.1:4222 --data ./reader-1
  reader --nats nats://127.0.0.1:4222 --listen 127.0.0.1:8021`
}

// Run serves until the context ends.
func (c *Reader) Run(ctx context.Context) error {
	config := c.config(placement.Reader, c.Data)
	if c.addTo(&config.Network); c.Data == "" {
		config.Role = placement.Router
	}
	return runNode(ctx, config, nil)
}
