package itemfile

import (
	"errors"
	"fmt"

	"github.com/millrace-db/millrace/internal/item"
	"github.com/millrace-db/millrace/internal/schema"
)

// Check says why a table would refuse an item, in words for whoever has to mend the file.
func Check(table *schema.Table, it item.Item) error {
	if err := checkKey(table.Key, it, true); err != nil {
		return err
	}
	for i := range table.Indexes {
		if err := checkKey(table.Indexes[i].Key, it, false); err != nil {
			return fmt.Errorf("for the index %s, %w", table.Indexes[i].Name, err)
		}
	}
	if it.TooLarge() {
		return fmt.Errorf("the item has %d bytes, and the limit is %d", it.Size(), item.MaxSize)
	}
	return nil
}

func checkName(name string) error {
	if name == "" {
		return errors.New("an attribute has an empty name")
	} else if len(name) > item.MaxNameSize {
		return fmt.Errorf("the name of an attribute has %d bytes, and the limit is %d", len(name), item.MaxNameSize)
	}
	return nil
}

func checkKey(key schema.KeySchema, it item.Item, required bool) error {
	for a, maxSize := range key.Attributes {
		switch v := it.Get(a.Name); a.Fault(v, maxSize) {
		case schema.NoFault:
		case schema.Missing:
			if required {
				return fmt.Errorf("the key %q is missing", a.Name)
			}
		case schema.WrongType:
			return fmt.Errorf("the key %q must have type %s, not %s", a.Name, a.Type, v.Type())
		case schema.EmptyValue:
			return fmt.Errorf("the key %q is empty", a.Name)
		case schema.TooLarge:
			return fmt.Errorf("the key %q has %d bytes, and the limit is %d", a.Name, v.Size(), maxSize)
		}
	}
	return nil
}
