package cli

import (
	"context"
	"fmt"
	"net/http"

	"github.com/alecthomas/kong"

	"github.com/millrace-db/millrace/internal/catalog"
	"github.com/millrace-db/millrace/internal/cluster"
	"github.com/millrace-db/millrace/internal/placement"
)

// Partition is the steps that an operator can order.
type Partition struct {
	Split Split `cmd:"" help:"Split a partition or an index range in two."`
	Merge Merge `cmd:"" help:"Merge two neighbouring partitions or index ranges."`
	Move  Move  `cmd:"" help:"Move a partition to another writer, or an index range to another indexer."`
}

// ElasticFlags is how a new database rebalances.
type ElasticFlags struct {
	Policy string `enum:"fixed,dynamic,proportional," default:"" placeholder:"NAME" help:"Rebalancing policy of a new database: fixed, dynamic (default) or proportional."`
}

// Split divides a partition or an index range.
type Split struct {
	Client
	ID    placement.Unit `arg:"" help:"A partition, such as 7, or an index range, such as i70."`
	Hash  string         `placeholder:"HEX" help:"Split at this hash, not in the middle. Leading digits will do."`
	Key   string         `placeholder:"VALUE" help:"Split just below this partition key (base64 if it is binary)."`
	Table string         `placeholder:"NAME" help:"The table of --key, for a partition."`
}

// Help gives examples.
func (*Split) Help() string {
	return `Writes to a partition are held for a moment. No rows are copied.

Examples:

  millrace partition split 1
  millrace partition split 3 --table readings --key 2027
  millrace partition split i70`
}

// Validate checks the flags.
func (*Split) Validate(command *kong.Context) error { return refuseBlanks(command) }

// Run returns once the halves serve.
func (c *Split) Run(ctx context.Context) error {
	return c.carryOut(ctx, "partition", cluster.Order{Action: placement.Split, Unit: c.ID, Hash: c.Hash, Key: c.Key, Table: c.Table})
}

// Merge joins two partitions or index ranges.
type Merge struct {
	Client
	ID        placement.Unit `arg:"" help:"A partition, such as 7, or an index range, such as i70."`
	Neighbour placement.Unit `arg:"" help:"The one just before or after it."`
}

// Help gives examples.
func (*Merge) Help() string {
	return `The smaller partition first moves to the services of the larger.

Examples:

  millrace partition merge 4 5`
}

// Run returns once their child serves.
func (c *Merge) Run(ctx context.Context) error {
	return c.carryOut(ctx, "partition", cluster.Order{Action: placement.Merge, Unit: c.ID, With: c.Neighbour})
}

// Move hands a partition or an index range to another service.
type Move struct {
	Client
	ID   placement.Unit    `arg:"" help:"A partition, such as 7, or an index range, such as i70."`
	To   catalog.ServiceID `arg:"" help:"The service that is to have it, as status names it."`
	From catalog.ServiceID `placeholder:"SERVICE" help:"Which of an index range's two holders gives it up."`
}

// Help gives examples.
func (*Move) Help() string {
	return `The service copies the data and catches up before it takes over.

Examples:

  millrace partition move 6 writer-k3f9qa
  millrace partition move i71 indexer-p2m4xe --from indexer-a7c2dd`
}

// Run returns once the service serves it.
func (c *Move) Run(ctx context.Context) error {
	return c.carryOut(ctx, "partition", cluster.Order{Action: placement.Move, Unit: c.ID, From: c.From, To: c.To})
}

// Drain empties a service.
type Drain struct {
	Client
	Service catalog.ServiceID `arg:"" help:"The service, as status names it."`
	Undo    bool              `help:"Let a drained service have work again."`
}

// Help gives examples.
func (*Drain) Help() string {
	return `The service can be stopped once this returns. It stays drained across restarts.

Examples:

  millrace drain writer-k3f9qa
  millrace drain --undo writer-k3f9qa`
}

// Run returns once the service holds nothing.
func (c *Drain) Run(ctx context.Context) error {
	order := cluster.DrainOrder{Service: c.Service, Undo: c.Undo}
	if c.Undo {
		return c.exchange(ctx, http.MethodPost, "drain", order, new(cluster.Receipt))
	}
	return c.carryOut(ctx, "drain", order)
}

// Rebalance applies the policy without its usual waits, even where that undoes an operator's work.
type Rebalance struct {
	Client
	DryRun    bool    `help:"Print the plan, and change nothing."`
	Policy    string  `env:"-" placeholder:"NAME" help:"Change the policy: fixed, dynamic or proportional."`
	Count     int     `placeholder:"N" help:"Partitions that fixed keeps, and the fewest that dynamic does."`
	PerWriter int     `placeholder:"N" help:"Partitions that proportional keeps for each writer (at first 4)."`
	SplitSize Size    `placeholder:"SIZE" help:"Size above which dynamic splits a partition (at first 4GiB)."`
	SplitRate float64 `placeholder:"N" help:"Requests a second above which dynamic counts a partition as hot (at first 5000)."`
}

// Help gives examples.
func (*Rebalance) Help() string {
	return `The policy runs by itself. This command changes it, or has it act without its usual waits, even where that undoes an operator's split, merge or move.

Examples:

  millrace rebalance --dry-run
  millrace rebalance --policy fixed --count 16`
}

// Validate checks the flags.
func (*Rebalance) Validate(command *kong.Context) error { return refuseBlanks(command) }

// Run returns once the cluster is in balance.
func (c *Rebalance) Run(ctx context.Context) error {
	order := cluster.RebalanceOrder{
		DryRun: c.DryRun, Policy: c.Policy, Partitions: c.Count, PerWriter: c.PerWriter,
		SplitBytes: uint64(c.SplitSize), SplitRate: c.SplitRate,
	}
	if !c.DryRun {
		return c.carryOut(ctx, "rebalance", order)
	}
	receipt, err := c.begin(ctx, "rebalance", order)
	if err == nil && len(receipt.Plan) == 0 {
		fmt.Println("nothing to do")
	}
	return err
}

// refuseBlanks is for orders, in which a server takes zero or empty for "not given".
func refuseBlanks(command *kong.Context) error {
	for _, flag := range command.Selected().Flags {
		if flag.Set && !flag.IsBool() && flag.Target.IsZero() {
			return fmt.Errorf("--%s cannot be zero or empty", flag.Name)
		}
	}
	return nil
}

// begin sends an order and prints its plan.
func (c *Client) begin(ctx context.Context, path string, order any) (receipt cluster.Receipt, err error) {
	err = c.exchange(ctx, http.MethodPost, path, order, &receipt)
	for _, step := range receipt.Plan {
		fmt.Println(printable(step))
	}
	return receipt, err
}

// carryOut sends an order and waits until it is complete.
func (c *Client) carryOut(ctx context.Context, path string, order any) error {
	receipt, err := c.begin(ctx, path, order)
	if err != nil {
		return err
	}
	receipt.Plan = nil
	for done := false; !done; {
		if err := c.exchange(ctx, http.MethodPost, "await", receipt, &done); err != nil {
			return fmt.Errorf("%w\nthe order is recorded, and `millrace status` shows how far it has got", err)
		}
	}
	fmt.Println("done")
	return nil
}
