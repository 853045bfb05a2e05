package verify

import (
	"context"

	"github.com/cespare/xxhash/v2"

	"github.com/millrace-db/millrace/gsi"
	"github.com/millrace-db/millrace/internal/catalog"
	"github.com/millrace-db/millrace/internal/schema"
	"github.com/millrace-db/millrace/internal/store"
	"github.com/millrace-db/millrace/partition"
)

// Sum stands for a set of rows, whatever the order in which they came and went.
type Sum struct {
	Rows int64
	Hash uint64
}

func sumOf(key schema.Key, row []byte) Sum {
	var digest xxhash.Digest
	digest.ResetWithSeed(xxhash.Sum64(key))
	_, _ = digest.Write(row) // it never fails
	return Sum{1, digest.Sum64()}
}

// plus adds another sum, or with a sign of -1 takes it away.
func (s Sum) plus(sign int64, other Sum) Sum {
	return Sum{s.Rows + sign*other.Rows, s.Hash + uint64(sign)*other.Hash}
}

// Copy is a store's rows of one partition, or of one index range, at one moment.
type Copy struct {
	Partition catalog.PartitionID
	Range     schema.ID
	At        catalog.Cursors
	Sums      map[schema.ID]Sum // by key space
}

// Tally is what one store holds.
type Tally struct {
	Service catalog.ServiceID
	Store   Subject // Tables or Indexes
	Copies  []Copy
	Fault   string // why it could not be read
}

// Count reads every row of a store, which may be in use.
func Count(ctx context.Context, cat *catalog.Catalog, service catalog.ServiceID, kind Subject, db *store.DB) (Tally, error) {
	pinned := db.Snapshot()
	defer pinned.Close()
	var copies []Copy
	var err error
	if kind == Indexes {
		copies, err = countIndexes(ctx, pinned.Reader)
	} else {
		copies, err = countTables(ctx, pinned.Reader, cat.Get()) // read after the pin, it knows every space that has rows
	}
	tally := Tally{Service: service, Store: kind, Copies: copies}
	if err != nil {
		tally.Copies, tally.Fault = nil, err.Error()
	}
	return tally, ctx.Err()
}

func countTables(ctx context.Context, rows store.Reader, state *catalog.State) (copies []Copy, err error) {
	held, err := partition.Held(rows, state)
	if err != nil {
		return nil, err
	}
	sums := map[*catalog.Partition]map[schema.ID]Sum{}
	for id, at := range held {
		c := Copy{Partition: id, At: catalog.Cursors{id: at}, Sums: map[schema.ID]Sum{}}
		copies, sums[state.Partitions[id]] = append(copies, c), c.Sums
	}
	for _, table := range state.Tables {
		// Every space is read, so that the checksums of those that are not compared are checked too.
		for _, space := range table.Spaces() {
			x := table.IndexByID(space)
			if err := rows.Rows(space, schema.Everything(), func(key schema.Key, row []byte) error {
				place := key
				if x != nil && x.Kind == schema.Scatter {
					place = table.ItemKey(row)
				}
				if into := sums[state.Locate(place)]; into != nil {
					into[space] = into[space].plus(1, sumOf(key, row))
				}
				return ctx.Err()
			}); err != nil {
				return nil, err
			}
		}
	}
	for space := schema.ID(1); space < schema.FirstUserID; space++ {
		if err := rows.Rows(space, schema.Everything(), func(schema.Key, []byte) error { return ctx.Err() }); err != nil {
			return nil, err
		}
	}
	return copies, nil
}

func countIndexes(ctx context.Context, rows store.Reader) (copies []Copy, err error) {
	held, err := gsi.Held(rows)
	if err != nil {
		return nil, err
	}
	for id, at := range held {
		var sum Sum
		if err := rows.Rows(id, schema.Everything(), func(key schema.Key, row []byte) error {
			sum = sum.plus(1, sumOf(key, row))
			return ctx.Err()
		}); err != nil {
			return nil, err
		}
		copies = append(copies, Copy{Range: id, At: at, Sums: map[schema.ID]Sum{id: sum}})
	}
	return copies, nil
}
