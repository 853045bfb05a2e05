package store

import "github.com/millrace-db/millrace/internal/schema"

// Walk is Rows in either direction.
func (r Reader) Walk(space schema.ID, span schema.Span, reverse bool, visit Visitor) error {
	return r.walk(space, span, reverse, visit)
}
