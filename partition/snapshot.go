package partition

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"

	"github.com/millrace-db/millrace/internal/catalog"
	"github.com/millrace-db/millrace/internal/schema"
	"github.com/millrace-db/millrace/internal/store"
	"github.com/millrace-db/millrace/log"
)

var errNotOwner = errors.New("the catalog names another owner")

// pin returns the replica's rows at one moment, and their position.
func (r *replica) pin() (store.Snapshot, log.Head, error) {
	before := r.condition.Get()
	snapshot := r.host.DB.Snapshot()
	note, err := snapshot.Note(pieceName(r.span))
	if err == nil {
		err = r.unbroken(before)
	}
	if err != nil {
		snapshot.Close()
		return store.Snapshot{}, log.Head{}, err
	}
	return snapshot, parsePiece(string(r.span.Start), note).head, nil
}

// takeSnapshot writes and verifies a snapshot, and makes it the partition's.
func (r *replica) takeSnapshot(ctx context.Context) error {
	name := fmt.Sprintf("snapshot.%d.%x", r.id, rand.Uint32())
	// Recorded as litter first, so that whoever owns the partition after a crash deletes it.
	if err := r.editAsOwner(ctx, func(p *catalog.Partition) {
		p.Litter = append(slices.Clip(p.Litter), name)
	}); err != nil {
		return err
	}
	snapshot, err := r.writeSnapshot(ctx, name)
	if err != nil {
		return fmt.Errorf("write %s: %w", name, err)
	}
	if err := ReadSnapshot(ctx, r.host.Catalog.Logs, snapshot, func([]byte) error { return nil }); err != nil {
		return fmt.Errorf("verify %s: %w", name, err)
	}
	// Otherwise a crash after the coming trim would find the store behind it.
	if err := r.host.DB.Flush(); err != nil {
		return err
	}
	r.logger.Info("took a snapshot", "position", snapshot.At.Seq, "bytes", snapshot.Bytes)
	return r.editAsOwner(ctx, func(p *catalog.Partition) {
		p.Litter = slices.DeleteFunc(slices.Clone(p.Litter), func(other string) bool { return other == name })
		if p.Snapshot != nil {
			p.Litter = append(p.Litter, p.Snapshot.Log)
		}
		p.Snapshot = snapshot
	})
}

func (r *replica) writeSnapshot(ctx context.Context, name string) (*catalog.Snapshot, error) {
	pinned, at, err := r.pin()
	if err != nil {
		return nil, err
	}
	defer pinned.Close()
	end, err := r.host.Catalog.Logs.Open(name).WriteBundle(ctx, log.Head{Hash: at.Hash}, func(add func(log.Change) error) error {
		for _, space := range primarySpaces(r.host.Catalog.Get()) {
			if err := pinned.Rows(space, r.span, func(key schema.Key, row []byte) error {
				return add(log.Change{Space: space, Key: key, New: row})
			}); err != nil {
				return err
			}
		}
		return nil
	})
	return &catalog.Snapshot{Log: name, At: at, Bytes: end.Offset}, err
}

// ReadSnapshot visits a snapshot's changes, which create its rows, and fails unless it is whole. It
// chains from the position that it was taken at.
func ReadSnapshot(ctx context.Context, logs *log.Store, snapshot *catalog.Snapshot, visit func(changes []byte) error) error {
	return logs.Open(snapshot.Log).ReadBundle(ctx, log.Head{Hash: snapshot.At.Hash}, visit)
}

// loadSnapshot replaces the rows of a claimed span by those of the partition's latest snapshot.
func (h *Host) loadSnapshot(ctx context.Context, id catalog.PartitionID, span schema.Span) (log.Head, error) {
	var tried string
	var damage error
	for {
		state, err := h.Catalog.Sync(ctx)
		if err != nil {
			return log.Head{}, err
		}
		p := state.Partitions[id]
		if p == nil || p.Snapshot == nil {
			return log.Head{}, fmt.Errorf("partition %d has no snapshot: %w", id, log.ErrTrimmed)
		}
		// A snapshot that is deleted while it is read looks damaged, but it has a successor.
		if p.Snapshot.Log == tried {
			return log.Head{}, damage
		}
		if tried, damage = p.Snapshot.Log, h.load(ctx, p, span); !errors.Is(damage, log.ErrDamaged) {
			return p.Snapshot.At, damage
		}
	}
}

func (h *Host) load(ctx context.Context, p *catalog.Partition, span schema.Span) error {
	h.Logger.Info("loading a snapshot", "partition", p.ID, "position", p.Snapshot.At.Seq, "bytes", p.Snapshot.Bytes)
	// Rows that are here may be the only good copy, so they stay until the snapshot proves whole.
	if held, err := h.pieces(span); err != nil {
		return err
	} else if slices.ContainsFunc(held, func(old piece) bool { return old.partition != 0 }) {
		if err := ReadSnapshot(ctx, h.Catalog.Logs, p.Snapshot, func([]byte) error { return nil }); err != nil {
			return err
		}
	}
	if err := h.erase(span); err != nil {
		return err
	}
	if err := ReadSnapshot(ctx, h.Catalog.Logs, p.Snapshot, func(changes []byte) error {
		return h.write(func(batch *rows) {
			for change := range log.Changes(changes) {
				if span.Contains(change.Key) {
					batch.apply(change)
				}
			}
		})
	}); err != nil {
		return err
	}
	return h.replacePieces(piece{p.ID, span, p.Snapshot.At})
}

// sweepLitter deletes the snapshots that are unfinished or replaced.
func (r *replica) sweepLitter(ctx context.Context) error {
	var litter []string
	// Judged on the latest catalog: on a stale one, a successor's finished snapshot may still be litter.
	if err := r.editAsOwner(ctx, func(p *catalog.Partition) {
		litter = p.Litter
	}); err != nil {
		return err
	}
	for _, name := range litter {
		if err := r.host.Catalog.Logs.Open(name).Delete(ctx); err != nil {
			return err
		}
	}
	return r.editAsOwner(ctx, func(p *catalog.Partition) {
		p.Litter = slices.DeleteFunc(slices.Clone(p.Litter), func(name string) bool { return slices.Contains(litter, name) })
	})
}

// editAsOwner changes the partition's catalog entry, provided that it still names this service.
func (r *replica) editAsOwner(ctx context.Context, edit func(*catalog.Partition)) error {
	_, err := r.host.Catalog.Update(ctx, func(draft *catalog.State) error {
		if !r.assigned(draft) {
			return errNotOwner
		}
		edit(draft.EditPartition(r.id))
		return nil
	})
	return err
}
