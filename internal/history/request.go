package history

import (
	"context"
	"encoding/base64"
	"net/url"
	"strconv"

	"github.com/millrace-db/millrace/internal/item"
	"github.com/millrace-db/millrace/internal/schema"
)

// The number of versions in a timeline.
const (
	DefaultLimit = 100
	MaxLimit     = 1000
)

// Answer serves the query string of GET /millrace/history.
func (r *Reader) Answer(ctx context.Context, query url.Values) (_ *Timeline, err error) {
	inquiry := Inquiry{Limit: DefaultLimit}
	for name := range query {
		switch value := query.Get(name); name {
		case "table", "key", "pk", "sk":
		case "since":
			inquiry.Since, err = ParseTime(value)
		case "limit":
			if inquiry.Limit, err = strconv.Atoi(value); err != nil || inquiry.Limit < 1 || inquiry.Limit > MaxLimit {
				err = item.Invalidf("limit must be from 1 to %d", MaxLimit)
			}
		case "cursor":
			if inquiry.Cursor, err = strconv.ParseInt(value, 10, 64); err != nil {
				err = item.Invalid("cursor must be the Next of an earlier reply")
			}
		default:
			err = item.Invalidf("Unknown parameter %.40q: there are table, key or pk and sk, since, limit and cursor", name)
		}
		if err != nil {
			return nil, err
		}
	}
	if _, err := r.router.Describe(ctx, query.Get("table")); err != nil { // its error names the table
		return nil, err
	}
	if inquiry.Table, err = r.router.Table(ctx, query.Get("table")); err != nil {
		return nil, err
	}
	if inquiry.Key, err = parseKey(inquiry.Table, query); err != nil {
		return nil, err
	}
	return r.Versions(ctx, inquiry)
}

// parseKey reads a key given whole in DynamoDB's JSON, or as plain values that take the table's types.
func parseKey(table *schema.Table, query url.Values) (key item.Item, err error) {
	sorted := len(table.Key.Range) > 0
	switch {
	case query.Has("key") && !query.Has("pk") && !query.Has("sk"):
		if err := key.UnmarshalJSON([]byte(query.Get("key"))); err != nil {
			return nil, item.Invalidf(`The key is not DynamoDB's JSON, such as {"id":{"S":"a"}}: %v`, err)
		}
		return key, nil
	case query.Has("key") || !query.Has("pk") || query.Has("sk") != sorted:
		return nil, item.Invalidf("Give one value for each key attribute of table %s: %q", table.Name, table.KeyNames(nil))
	}
	var attributes []item.Attribute
	for i, a := range table.Key.All() {
		value, err := parseValue(a.Type, query.Get([]string{"pk", "sk"}[i]))
		if err != nil {
			return nil, item.Invalidf("The key attribute %s has type %s: %v", a.Name, a.Type, err)
		}
		attributes = append(attributes, item.Attribute{Name: a.Name, Value: value})
	}
	return item.New(attributes...), nil
}

func parseValue(t item.Type, text string) (item.Value, error) {
	switch t {
	case item.Number:
		return item.ParseNumber(text)
	case item.Binary:
		decoded, err := base64.StdEncoding.DecodeString(text)
		return item.NewBinary(decoded), err
	default:
		return item.NewString(text), nil
	}
}
