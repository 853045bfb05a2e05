package gsi

import (
	"encoding/json"
	"maps"
	"slices"

	"github.com/millrace-db/millrace/internal/catalog"
	"github.com/millrace-db/millrace/internal/schema"
	"github.com/millrace-db/millrace/internal/store"
	"github.com/millrace-db/millrace/internal/watch"
	"github.com/millrace-db/millrace/log"
)

// generation is this indexer's copy of an index range, in the space with the range's ID.
type generation struct {
	ID    schema.ID
	span  schema.Span
	table *schema.Table // what decides an entry never changes, so any version of the definition will do
	index *schema.Index
	// seen is how far it has read in the partitions where the shared tail was wound back from it.
	seen catalog.Cursors
}

// generations is immutable, as are the live generations in it.
type generations map[schema.ID]*generation

func newGeneration(state *catalog.State, r *catalog.IndexRange) *generation {
	table := state.Tables[r.Table]
	return &generation{ID: r.ID, span: r.Span, table: table, index: table.IndexByID(r.Index)}
}

func (g *generation) apply(batch *store.Batch, change log.Change) {
	batch.SetEntry(g.ID, g.span, g.table.EntryChange(g.index, change.Key, change.Old, change.New))
}

// tableIndexes is generations by the ID of their table.
type tableIndexes map[schema.ID][]*generation

func byTable(all []*generation) tableIndexes {
	tables := tableIndexes{}
	for _, g := range all {
		tables[g.table.ID] = append(tables[g.table.ID], g)
	}
	return tables
}

// apply adds a frame's changes to the generations that have not seen it.
func (tables tableIndexes) apply(batch *store.Batch, id catalog.PartitionID, frame log.Frame) {
	for change := range log.Changes(frame.Body) {
		for _, g := range tables[change.Space] {
			if !g.seen.Reached(id, frame.Seq) {
				g.apply(batch, change)
			}
		}
	}
}

// load reads the live generations, and erases those that were unfinished or are no longer wanted.
func (x *Indexer) load() error {
	cursors, seen, err := readNotes(x.DB.Reader)
	if err != nil {
		return err
	}
	state, live, batch := x.Catalog.Get(), generations{}, x.DB.NewBatch()
	for id := range seen {
		if x.holds(state, id) {
			live[id] = newGeneration(state, state.IndexRanges[id])
			live[id].seen = seen[id]
		} else {
			batch.SetNote(generationNote(id), nil)
		}
	}
	spaces, err := x.DB.Spaces()
	if err != nil {
		return err
	}
	for _, space := range spaces {
		if live[space] == nil {
			batch.Drop(space)
		}
	}
	x.live, x.progress = watch.NewValue(live), newProgress(cursors)
	x.stale.Store(len(live) > 0 && x.Lag == 0) // with a lag, stale answers are what was asked for
	return batch.Commit()
}

// join makes freshly built generations live. Where they are behind the shared tail, it is wound back
// to them, and the other generations note how far they have already read.
func (x *Indexer) join(built []*generation) error {
	x.pause()
	live, before := maps.Clone(x.live.Get()), x.progress.cursors()
	after, changed := built[0].seen, built
	for _, g := range built {
		after = earlier(after, g.seen)
	}
	if len(live) > 0 {
		after = earlier(before, after)
		if !after.Covers(before) {
			for _, g := range live {
				g = new(*g)
				g.seen = later(g.seen, before)
				changed = append(slices.Clip(changed), g)
			}
		}
	}
	batch := x.DB.NewBatch()
	for _, g := range changed {
		g.seen = maps.Clone(g.seen)
		maps.DeleteFunc(g.seen, func(id catalog.PartitionID, head log.Head) bool { return after.Reached(id, head.Seq) })
		note, err := json.Marshal(g.seen)
		if err != nil {
			return err
		}
		batch.SetNote(generationNote(g.ID), note)
		live[g.ID] = g
	}
	for id := range before {
		batch.SetNote(cursorNote(id), nil)
	}
	for id, head := range after {
		batch.SetNote(cursorNote(id), head.Append(nil))
	}
	if err := batch.Commit(); err != nil {
		return err
	}
	// In this order: a strong read must not judge a new generation by cursors that are ahead of it.
	x.progress.reset(after)
	x.live.Set(live)
	x.progress.wake()
	return nil
}

// earlier returns the positions that both sets of cursors have reached.
func earlier(a, b catalog.Cursors) catalog.Cursors {
	both := catalog.Cursors{}
	for id, head := range a {
		if b.Reached(id, head.Seq) {
			both[id] = head
		} else if other, begun := b[id]; begun {
			both[id] = other
		}
	}
	return both
}

// later returns the positions that either set of cursors has reached.
func later(a, b catalog.Cursors) catalog.Cursors {
	either := maps.Clone(a)
	for id, head := range b {
		if !a.Reached(id, head.Seq) {
			either[id] = head
		}
	}
	return either
}

// drop erases the live generations that match.
func (x *Indexer) drop(matches func(*generation) bool) error {
	var dropped []*generation
	for _, g := range x.live.Get() {
		if matches(g) {
			dropped = append(dropped, g)
		}
	}
	if len(dropped) == 0 {
		return nil
	}
	x.pause()
	live := maps.Clone(x.live.Get())
	for _, g := range dropped {
		delete(live, g.ID)
	}
	if x.live.Set(live); len(live) == 0 {
		x.fault.Set(nil) // nothing is left that a damaged log could make wrong
		x.stale.Store(false)
	}
	x.progress.wake()
	return x.erase(dropped)
}

func (x *Indexer) erase(gone []*generation) error {
	batch := x.DB.NewBatch()
	for _, g := range gone {
		batch.SetNote(generationNote(g.ID), nil)
		batch.Drop(g.ID)
	}
	return batch.Commit()
}
