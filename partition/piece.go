package partition

import (
	"bytes"
	"encoding/binary"
	"slices"

	"github.com/millrace-db/millrace/internal/catalog"
	"github.com/millrace-db/millrace/internal/schema"
	"github.com/millrace-db/millrace/internal/store"
	"github.com/millrace-db/millrace/log"
)

// piece is a note that the store's rows in a span are a partition's at a position. Pieces never
// overlap, and there are no rows outside them. Rows do not record their partition, so a split or a
// merge only rewrites these notes.
type piece struct {
	partition catalog.PartitionID // zero while the rows are being erased or loaded
	span      schema.Span
	head      log.Head
}

const piecePrefix = "piece/"

func pieceName(span schema.Span) string { return piecePrefix + string(span.Start) }

func (p piece) save(batch *store.Batch) {
	note := make([]byte, 0, 4+log.HeadSize+len(p.span.End))
	note = p.head.Append(binary.BigEndian.AppendUint32(note, uint32(p.partition)))
	batch.SetNote(pieceName(p.span), append(note, p.span.End...))
}

func parsePiece(start string, note []byte) piece {
	return piece{
		partition: catalog.PartitionID(binary.BigEndian.Uint32(note)),
		span:      schema.Span{Start: schema.Key(start), End: bytes.Clone(note[4+log.HeadSize:])},
		head:      log.ParseHead(note[4:]),
	}
}

func (h *Host) pieces(within schema.Span) (found []piece, err error) {
	err = h.DB.Notes(piecePrefix, func(start string, note []byte) error {
		if p := parsePiece(start, note); p.span.Overlaps(within) {
			found = append(found, p)
		}
		return nil
	})
	return found, err
}

// claim cuts the pieces that straddle the ends of a span, and returns those that then lie inside it.
func (h *Host) claim(span schema.Span) ([]piece, error) {
	h.cutting.Lock()
	defer h.cutting.Unlock()
	inside, err := h.pieces(span)
	if err != nil {
		return nil, err
	}
	batch := h.DB.NewBatch()
	for i, whole := range inside {
		inside[i].span = whole.span.Intersect(span)
		for _, part := range []schema.Span{
			{Start: whole.span.Start, End: span.Start}, inside[i].span, {Start: span.End, End: whole.span.End},
		} {
			if !part.Empty() {
				piece{whole.partition, part, whole.head}.save(batch)
			}
		}
	}
	return inside, batch.Commit()
}

// replacePieces makes one piece of all those in its span, which must have been claimed.
func (h *Host) replacePieces(by piece) error {
	old, err := h.pieces(by.span)
	if err != nil {
		return err
	}
	batch := h.DB.NewBatch()
	for _, p := range old {
		batch.SetNote(pieceName(p.span), nil)
	}
	by.save(batch)
	return batch.Commit()
}

// eraseUnwanted deletes the pieces that no replica has any use for.
func (h *Host) eraseUnwanted() error {
	all, err := h.pieces(schema.Everything())
	if err != nil {
		return err
	}
	for _, r := range h.replicas.Get() {
		all = slices.DeleteFunc(all, func(p piece) bool { return p.span.Overlaps(r.span) })
	}
	for _, p := range all {
		if err := h.erase(p.span); err != nil {
			return err
		}
		if err := h.write(func(batch *rows) { batch.SetNote(pieceName(p.span), nil) }); err != nil {
			return err
		}
	}
	return nil
}

// erase deletes the rows of a claimed span, and leaves it as one piece that belongs to no partition.
func (h *Host) erase(span schema.Span) error {
	old, err := h.pieces(span)
	if err == nil {
		err = h.replacePieces(piece{span: span})
	}
	if err != nil || len(old) == 0 {
		return err
	}
	state := h.Catalog.Get()
	batch := rows{Batch: h.DB.NewBatch(), state: state}
	for _, table := range state.Tables {
		// These entries do not begin with their item's placement, so they go one by one.
		if table.Expiry != nil || slices.ContainsFunc(table.Indexes, func(x schema.Index) bool { return x.Kind == schema.Scatter }) {
			if err := h.DB.Rows(table.ID, span, func(key schema.Key, row []byte) error {
				batch.derive(table, log.Change{Key: key, Old: row})
				return batch.Spill()
			}); err != nil {
				return err
			}
		}
		for _, x := range table.Indexes {
			if x.Kind == schema.Local {
				batch.Clear(x.ID, span)
			}
		}
	}
	for _, space := range primarySpaces(state) {
		batch.Clear(space, span)
	}
	return batch.Commit()
}

// primarySpaces are those whose rows come straight from the log. All others are derived from them.
func primarySpaces(state *catalog.State) []schema.ID {
	spaces := []schema.ID{intentSpace, decisionSpace}
	for period := range int64(tokenSpaces) {
		spaces = append(spaces, tokenSpace(period))
	}
	for id := range state.Tables {
		spaces = append(spaces, id)
	}
	slices.Sort(spaces)
	return spaces
}
