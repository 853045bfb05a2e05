package partition

import (
	"context"
	"fmt"

	"github.com/millrace-db/millrace/internal/catalog"
	"github.com/millrace-db/millrace/internal/store"
	"github.com/millrace-db/millrace/log"
)

// Held returns the position of each active partition whose rows are all in a store of tables.
func Held(rows store.Reader, state *catalog.State) (catalog.Cursors, error) {
	held := catalog.Cursors{}
	return held, rows.Notes(piecePrefix, func(start string, note []byte) error {
		found := parsePiece(start, note)
		if p := state.Partitions[found.partition]; p != nil && p.Phase == catalog.Active && p.Span.Equal(found.span) {
			held[p.ID] = found.head
		}
		return nil
	})
}

// SalvageSnapshot visits the changes in each whole frame of a snapshot, and says what is wrong
// with the rest, if anything is.
func SalvageSnapshot(ctx context.Context, logs *log.Store, snapshot *catalog.Snapshot, visit func(changes []byte) error) (fault string, err error) {
	end, gaps, err := logs.Open(snapshot.Log).Salvage(ctx, log.Head{Hash: snapshot.At.Hash}, log.Unpacking(visit))
	if len(gaps) > 0 {
		return gaps[0].Cause, err
	} else if end.Mark != log.Final {
		return fmt.Sprintf("%s ends after %d of its %d bytes", snapshot.Log, end.Offset, snapshot.Bytes), err
	}
	return "", err
}
