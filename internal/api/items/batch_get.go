package items

import (
	"bytes"
	"context"
	"slices"

	"github.com/go-faster/jx"

	"github.com/millrace-db/millrace/internal/api"
	"github.com/millrace-db/millrace/internal/api/validate"
	"github.com/millrace-db/millrace/internal/item"
	"github.com/millrace-db/millrace/internal/op"
)

// DynamoDB's limits on BatchGetItem. Its 16 MB are decimal: they hold 52 items of 300 KB.
const (
	maxBatchGets     = 100
	maxBatchGetBytes = 16_000_000
)

const errDuplicateKeys = item.Invalid("Provided list of item keys contains duplicates")

// tableGets is one table's part of a BatchGetItem.
type tableGets struct {
	request
	target target
}

func (s *service) batchGetItem(ctx context.Context, call *api.Call) error {
	var r request
	parts, err := r.acceptBatchGet(call.Body)
	if err != nil {
		return err
	}
	gets, err := s.lowerBatchGet(ctx, parts)
	if err != nil {
		return err
	}
	found, err := s.db.GetAll(ctx, gets)
	if err != nil {
		return err
	}
	if err := call.ExpectItems(found); err != nil {
		return err
	}
	meter, room := newMeter(r.returnCapacity), maxBatchGetBytes

	w := &call.Reply
	w.RawStr(`{"Responses":{`)
	for i := range parts {
		p := &parts[i]
		items, served := found[:len(p.keys)], 0
		field(w, p.table)
		w.ArrStart()
		for found = found[len(items):]; served < len(items); served++ {
			projected := p.project(items[served])
			if room -= projected.Size(); room < 0 || len(w.Buf) > api.MaxReplyBytes {
				break
			}
			meter.get(p.target, items[served], p.consistent)
			itemElement(w, projected)
		}
		w.ArrEnd()
		p.keys = p.keys[served:]
	}
	w.RawStr(`},"UnprocessedKeys":{`)
	for i := range parts {
		parts[i].writeUnprocessed(w)
	}
	w.ObjEnd()
	meter.writeAll(w)
	w.ObjEnd()
	return nil
}

func (r *request) acceptBatchGet(body []byte) (parts []tableGets, err error) {
	d := newDecoder(body)
	hasItems := false
	for name := range d.fields {
		if string(name) != "RequestItems" {
			r.readMember(&d, name, returnCapacity)
			continue
		}
		hasItems, parts = true, nil
		for table := range d.fields {
			if len(parts) > maxBatchGets {
				d.skip()
				continue
			}
			part := tableGets{table: d.own(table)}
			part.read(&d, keysMember|projecting|attributesToGet|consistentRead)
			parts = append(slices.DeleteFunc(parts, func(p tableGets) bool { return p.table == part.table }), part)
		}
	}
	if err := d.finish(); err != nil {
		return nil, err
	}

	var report validate.Report
	if at := report.At("RequestItems"); at.Required(hasItems) {
		at.Count(len(parts), 1, maxBatchGets, nil)
	}
	if slices.ContainsFunc(parts, func(p tableGets) bool { return !isTableName(p.table) }) {
		report.At("requestItems").Fail(requestItems(body), badTableNames)
	}
	for i := range parts {
		at := report.At("RequestItems").At(parts[i].table).At("member")
		if keys := at.At("Keys"); keys.Required(parts[i].has(keysMember)) {
			keys.Count(len(parts[i].keys), 1, maxBatchGets, nil)
		}
		parts[i].constrain(at, 0)
	}
	r.constrain(report.Request(), 0)
	return parts, report.Err()
}

const badTableNames = "Map keys must satisfy constraint: [Member must have length less than or equal to 255, " +
	"Member must have length greater than or equal to 3, " + validate.NamePattern + "]"

func isTableName(nameOrARN string) bool {
	name := validate.TableName(nameOrARN)
	return len(name) >= validate.MinName && len(name) <= validate.MaxName && validate.MatchesNamePattern(name)
}

// requestItems returns the JSON of a readable batch's RequestItems, for a message to quote.
func requestItems(body []byte) (text string) {
	d := decoder{json: jx.DecodeBytes(body)}
	for name := range d.fields {
		if raw, _ := d.json.Raw(); string(name) == "RequestItems" {
			text = string(raw)
		}
	}
	return text
}

func (s *service) lowerBatchGet(ctx context.Context, parts []tableGets) ([]op.Get, error) {
	count, given := 0, members(0)
	for i := range parts {
		if err := parts[i].compile(); err != nil {
			return nil, err
		}
		count, given = count+len(parts[i].keys), given|parts[i].given
	}
	if err := checkStyle(given); err != nil {
		return nil, err
	}
	if count > maxBatchGets {
		return nil, item.Invalid("Too many items requested for the BatchGetItem call")
	}
	gets := make([]op.Get, 0, count)
	for i := range parts {
		p := &parts[i]
		var err error
		if p.target, err = resolve(ctx, s.db, p.table); err != nil {
			return nil, err
		}
		for _, key := range p.keys {
			get, err := newGet(p.target.Table, key, p.consistent)
			if err != nil {
				return nil, err
			}
			if repeatsGet(gets, get) {
				return nil, errDuplicateKeys
			}
			gets = append(gets, get)
		}
	}
	return gets, nil
}

// repeatsGet is a linear search, which is the quickest among a hundred keys that begin with a hash.
func repeatsGet(gets []op.Get, get op.Get) bool {
	for i := range gets {
		if bytes.Equal(gets[i].Key, get.Key) && gets[i].Table.ID == get.Table.ID {
			return true
		}
	}
	return false
}

// writeUnprocessed writes the keys that are left, in a form that can be sent again as it is.
func (p *tableGets) writeUnprocessed(w *jx.Writer) {
	if len(p.keys) == 0 {
		return
	}
	field(w, p.table)
	w.ObjStart()
	itemsField(w, "Keys", p.keys)
	if p.has(consistentRead) {
		field(w, "ConsistentRead")
		w.Bool(p.consistent)
	}
	if p.has(projectionExpression) {
		field(w, "ProjectionExpression")
		w.Str(p.projectionText)
	}
	if p.has(attributeNames) {
		w.RawStr(`,"ExpressionAttributeNames":{`)
		for _, a := range p.names {
			field(w, a.key)
			w.Str(a.name)
		}
		w.ObjEnd()
	}
	if p.has(attributesToGet) {
		w.RawStr(`,"AttributesToGet":[`)
		for _, name := range p.legacy.attributesToGet {
			element(w)
			w.Str(name)
		}
		w.ArrEnd()
	}
	w.ObjEnd()
}
