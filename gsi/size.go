package gsi

import "github.com/millrace-db/millrace/internal/schema"

// Size is what an index range holds on disk, by estimate.
type Size struct {
	Bytes uint64
	Lower uint64 // in the lower half of its span
}

// Sizes measures the live ranges. One that cannot be measured is left out.
func (x *Indexer) Sizes() map[schema.ID]Size {
	sizes := map[schema.ID]Size{}
	for id, g := range x.live.Get() {
		var size Size
		var err error
		if size.Bytes, err = x.DB.Size(id, g.span); err == nil && g.span.Halfway() != nil {
			size.Lower, err = x.DB.Size(id, schema.Span{Start: g.span.Start, End: g.span.Halfway()})
		}
		if err == nil {
			sizes[id] = size
		}
	}
	return sizes
}
