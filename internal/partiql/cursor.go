package partiql

import (
	"encoding/base64"
	"encoding/binary"

	"github.com/cespare/xxhash/v2"

	"github.com/millrace-db/millrace/internal/item"
	"github.com/millrace-db/millrace/internal/schema"
)

// A NextToken is, in base64:
//
//	fingerprint (8) | ranges finished (2) | key of the last row read in the next range, if any
//
// It can only narrow the plan of the statement that it comes with, so it needs no protection.
const tokenHeaderLen = 8 + 2

// ErrForeignToken refuses a NextToken that came from another statement.
const ErrForeignToken item.Invalid = "NextToken does not match request"

// Cursor is how far a SELECT has read. The zero value is the beginning.
type Cursor struct {
	Finished int        // ranges of the plan
	After    schema.Key // the last row read in the next range, if any
}

// Remainder returns what is left to read of the cursor's range.
func (p *Plan) Remainder(c Cursor) schema.Span {
	span := p.Ranges[c.Finished].Span
	switch {
	case len(c.After) == 0:
		return span
	case p.Reverse:
		return span.After(c.After, true)
	default: // no key is a prefix of another, so a range that ends on this row is now empty
		return span.Intersect(schema.Span{Start: schema.Prefixed(c.After).End, End: span.End})
	}
}

// Token returns the NextToken that resumes the statement, on the table, at a cursor.
func (s *Statement) Token(table *schema.Table, c Cursor) string {
	token := binary.BigEndian.AppendUint64(nil, s.fingerprint(table))
	token = binary.BigEndian.AppendUint16(token, uint16(c.Finished))
	return base64.StdEncoding.EncodeToString(append(token, c.After...))
}

// Resume returns the cursor in a NextToken of the statement, which has the given plan.
func (s *Statement) Resume(table *schema.Table, plan *Plan, nextToken string) (Cursor, error) {
	const errInvalid item.Invalid = "Invalid NextToken"
	token, err := base64.StdEncoding.DecodeString(nextToken)
	if err != nil || len(token) < tokenHeaderLen {
		return Cursor{}, errInvalid
	}
	if binary.BigEndian.Uint64(token) != s.fingerprint(table) {
		return Cursor{}, ErrForeignToken
	}
	c := Cursor{int(binary.BigEndian.Uint16(token[8:])), token[tokenHeaderLen:]}
	if c.Finished >= len(plan.Ranges) || len(c.After) > 0 && !plan.Ranges[c.Finished].Contains(c.After) {
		return Cursor{}, errInvalid
	}
	return c, nil
}

func (s *Statement) fingerprint(table *schema.Table) uint64 {
	return xxhash.Sum64(s.AppendIdentity(binary.BigEndian.AppendUint32(nil, uint32(table.ID))))
}

// AppendIdentity appends bytes that differ between statements with different text or parameters,
// and that end unambiguously.
func (s *Statement) AppendIdentity(dst []byte) []byte {
	dst = item.AppendField(dst, s.text)
	for _, v := range s.parameters { // the text says how many
		dst = item.AppendField(dst, v)
	}
	return dst
}
