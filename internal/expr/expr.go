// Package expr parses and evaluates DynamoDB's expressions.
package expr

import "github.com/millrace-db/millrace/internal/item"

// Condition is a parsed condition or filter, with its names and values bound.
type Condition struct{ Pending bool }

// Holds reports whether the item, which may be absent, meets the condition. A nil condition holds.
func (c *Condition) Holds(item.Item) bool { return c == nil }

// Update is a parsed update, with its names and values bound.
type Update struct{ Pending bool }

// Apply returns the updated item, or an item.Invalid. A nil update changes nothing.
func (u *Update) Apply(it item.Item) (item.Item, error) { return it, nil }

// Projection is a parsed list of paths.
type Projection struct{ Pending bool }

// Apply returns the selected parts of an item. A nil projection returns the item itself.
func (p *Projection) Apply(it item.Item) item.Item { return it }
