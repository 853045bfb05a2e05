package gsi

import (
	"encoding/json"
	"strconv"

	"github.com/millrace-db/millrace/internal/catalog"
	"github.com/millrace-db/millrace/internal/schema"
	"github.com/millrace-db/millrace/internal/store"
	"github.com/millrace-db/millrace/log"
)

// The store's notes: a live generation's starting positions, and the shared tail's cursors.
const (
	generationPrefix = "generation/"
	cursorPrefix     = "cursor/"
)

func generationNote(id schema.ID) string       { return generationPrefix + strconv.Itoa(int(id)) }
func cursorNote(id catalog.PartitionID) string { return cursorPrefix + strconv.Itoa(int(id)) }

// readNotes returns the shared tail's cursors, and what each finished generation has seen beyond them.
func readNotes(rows store.Reader) (cursors catalog.Cursors, seen map[schema.ID]catalog.Cursors, err error) {
	cursors, seen = catalog.Cursors{}, map[schema.ID]catalog.Cursors{}
	if err := rows.Notes(cursorPrefix, func(name string, note []byte) error {
		id, err := strconv.Atoi(name)
		cursors[catalog.PartitionID(id)] = log.ParseHead(note)
		return err
	}); err != nil {
		return nil, nil, err
	}
	return cursors, seen, rows.Notes(generationPrefix, func(name string, note []byte) error {
		id, err := strconv.Atoi(name)
		if err != nil {
			return err
		}
		var own catalog.Cursors
		err = json.Unmarshal(note, &own)
		seen[schema.ID(id)] = own
		return err
	})
}

// Held returns the positions that each finished range in a store of indexes reflects.
func Held(rows store.Reader) (map[schema.ID]catalog.Cursors, error) {
	cursors, held, err := readNotes(rows)
	for id, seen := range held {
		held[id] = later(cursors, seen)
	}
	return held, err
}
