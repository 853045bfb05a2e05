package catalog

import (
	"encoding/json"
	"fmt"
	"strings"
)

// Record is a JSON document that the catalog keeps for a package above it.
type Record = json.RawMessage

// Shelf is a named collection of records of one type, such as change streams or backups.
type Shelf[T any] string

// Get returns the record with the given name, or nil.
func (shelf Shelf[T]) Get(state *State, name string) (*T, error) {
	record := state.Records[shelf.key(name)]
	if record == nil {
		return nil, nil
	}
	value := new(T)
	if err := json.Unmarshal(*record, value); err != nil {
		return nil, fmt.Errorf("read catalog record %s: %w", shelf.key(name), err)
	}
	return value, nil
}

// All returns the shelf's records by name.
func (shelf Shelf[T]) All(state *State) (map[string]*T, error) {
	all := map[string]*T{}
	for key := range state.Records {
		if name, ok := strings.CutPrefix(key, shelf.key("")); ok {
			value, err := shelf.Get(state, name)
			if err != nil {
				return nil, err
			}
			all[name] = value
		}
	}
	return all, nil
}

// Put adds or replaces a record in a draft.
func (shelf Shelf[T]) Put(draft *State, name string, value *T) error {
	record, err := json.Marshal(value)
	draft.Records[shelf.key(name)] = new(Record(record))
	return err
}

// Delete removes a record from a draft.
func (shelf Shelf[T]) Delete(draft *State, name string) { delete(draft.Records, shelf.key(name)) }

func (shelf Shelf[T]) key(name string) string { return string(shelf) + "/" + name }
