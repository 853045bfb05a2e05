package gsi

import "github.com/millrace-db/millrace/internal/schema"

// Sizes estimates the bytes on disk of each live range. One that cannot be measured is left out.
func (x *Indexer) Sizes() map[schema.ID]uint64 {
	sizes := map[schema.ID]uint64{}
	for id, g := range x.live.Get() {
		if size, err := x.DB.Size(id, g.span); err == nil {
			sizes[id] = size
		}
	}
	return sizes
}
