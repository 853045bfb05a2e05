package op

import (
	"context"

	"github.com/millrace-db/millrace/internal/item"
	"github.com/millrace-db/millrace/internal/schema"
)

// Items runs operations on items, wherever they are. Operations and results own their memory:
// nothing in them may point into a buffer that is reused.
type Items interface {
	// Table resolves a name, cheaply if the table exists. Its error is NotFound if it does not.
	Table(ctx context.Context, name string) (*schema.Table, error)

	Get(ctx context.Context, get Get) (item.Item, error)
	// GetAll returns one item, perhaps absent, for each get.
	GetAll(ctx context.Context, gets []Get) ([]item.Item, error)
	Read(ctx context.Context, read Read) (Page, error)

	Write(ctx context.Context, write Write) (Outcome, error)
	// WriteAll runs independent writes together, and returns one result for each.
	WriteAll(ctx context.Context, writes []Write) []Result
}

// Result is the fate of one of several independent writes.
type Result struct {
	Outcome
	Err *Error
}

// Transactions runs operations on several items as one.
type Transactions interface {
	Transact(ctx context.Context, tx Transaction) (Committed, error)
	// TransactGet returns the items as they all were at one moment.
	TransactGet(ctx context.Context, gets []Get) ([]item.Item, error)
}

// Tables changes and describes definitions. A change is in force everywhere when its call returns,
// except that an index added with Backfilling set is filled in the background.
type Tables interface {
	// Describe returns the latest definition, or NotFound.
	Describe(ctx context.Context, name string) (*schema.Table, error)
	// List returns the latest definitions in name order.
	List(ctx context.Context) ([]*schema.Table, error)
	// Create assigns the table's IDs and adds it, or fails with InUse.
	Create(ctx context.Context, table *schema.Table) (*schema.Table, error)
	// Alter lets change edit a clone of the latest definition, perhaps more than once, and assigns
	// IDs to the indexes, stream and expiry that have none.
	Alter(ctx context.Context, name string, change func(*schema.Table) error) (*schema.Table, error)
	// Drop removes the table unless allow objects, and returns its last definition.
	Drop(ctx context.Context, name string, allow func(*schema.Table) error) (*schema.Table, error)
	// Stats counts the rows of the table, or of its index x if that is not nil. The counts of a
	// large one may be some minutes old.
	Stats(ctx context.Context, table *schema.Table, x *schema.Index) (Stats, error)
}
