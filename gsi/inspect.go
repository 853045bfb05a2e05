package gsi

import (
	"encoding/json"
	"strconv"

	"github.com/millrace-db/millrace/internal/catalog"
	"github.com/millrace-db/millrace/internal/schema"
	"github.com/millrace-db/millrace/internal/store"
	"github.com/millrace-db/millrace/log"
)

// Held returns the positions that each finished range in a store of indexes reflects.
func Held(rows store.Reader) (map[schema.ID]catalog.Cursors, error) {
	cursors, held := catalog.Cursors{}, map[schema.ID]catalog.Cursors{}
	if err := rows.Notes(cursorPrefix, func(name string, note []byte) error {
		id, err := strconv.Atoi(name)
		cursors[catalog.PartitionID(id)] = log.ParseHead(note)
		return err
	}); err != nil {
		return nil, err
	}
	return held, rows.Notes(generationPrefix, func(name string, note []byte) error {
		id, err := strconv.Atoi(name)
		if err != nil {
			return err
		}
		var seen catalog.Cursors
		err = json.Unmarshal(note, &seen)
		held[schema.ID(id)] = later(cursors, seen)
		return err
	})
}
