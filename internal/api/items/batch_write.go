package items

import (
	"bytes"
	"cmp"
	"context"
	"slices"

	"github.com/go-faster/jx"

	"github.com/millrace-db/millrace/internal/api"
	"github.com/millrace-db/millrace/internal/api/validate"
	"github.com/millrace-db/millrace/internal/item"
	"github.com/millrace-db/millrace/internal/op"
)

const maxBatchWrites = 25

// tableWrites is one table's part of a BatchWriteItem.
type tableWrites struct {
	target  target
	entries []batchEntry
}

// batchEntry is a PutRequest and its item, or a DeleteRequest and its key.
type batchEntry struct {
	action   op.Action
	item     item.Item
	hasItem  bool
	requests int // how many of the two were given
}

func (s *service) batchWriteItem(ctx context.Context, call *api.Call) error {
	var r request
	parts, err := r.acceptBatchWrite(call.Body)
	if err != nil {
		return err
	}
	meter := newMeter(r.returnCapacity)
	writes, err := s.lowerBatchWrite(ctx, parts, meter.on())
	if err != nil {
		return err
	}
	results := s.db.WriteAll(ctx, writes)
	if err := batchFailure(results); err != nil {
		return err
	}

	var touched collections
	w := &call.Reply
	w.RawStr(`{"UnprocessedItems":{`)
	for _, p := range parts {
		var left []batchEntry
		for i, entry := range p.entries {
			if results[i].Err != nil {
				left = append(left, entry)
				continue
			}
			meter.write(p.target, results[i].Outcome)
			if r.wantsMetrics(p.target) {
				touched.add(p.target, entry.item)
			}
		}
		results = results[len(p.entries):]
		writeUnprocessedItems(w, p.target, left)
	}
	w.ObjEnd()
	meter.writeAll(w)
	touched.write(w)
	w.ObjEnd()
	return nil
}

// batchFailure returns nil if some write succeeded, and the others did nothing and may be sent again.
func batchFailure(results []op.Result) error {
	succeeded := false
	for _, result := range results {
		if result.Err == nil {
			succeeded = true
		} else if code := result.Err.Code; code != op.Overloaded && code != op.Unavailable && code != op.Conflict {
			return result.Err
		}
	}
	if succeeded {
		return nil
	}
	return results[0].Err
}

func (r *request) acceptBatchWrite(body []byte) (parts []tableWrites, err error) {
	d := newDecoder(body)
	for name := range d.fields {
		if string(name) != "RequestItems" {
			r.readMember(&d, name, returnCapacity|returnMetrics)
			continue
		}
		parts = nil
		for table := range d.fields {
			if len(parts) > maxBatchWrites {
				d.skip()
				continue
			}
			part := tableWrites{target{calledAs: d.own(table)}, readBatchEntries(&d, &r.invalid)}
			parts = append(slices.DeleteFunc(parts, func(p tableWrites) bool { return p.target.calledAs == part.target.calledAs }), part)
		}
	}
	if err := d.finish(); err != nil {
		return nil, err
	}
	if len(parts) == 0 {
		return nil, item.Invalid("The requestItems parameter is required for BatchWriteItem")
	}

	var report validate.Report
	for _, p := range parts {
		p.constrain(report.At("requestItems"))
	}
	r.constrain(report.Request(), 0)
	if err := report.Err(); err != nil {
		return nil, err
	}
	if slices.ContainsFunc(parts, func(p tableWrites) bool { return !isTableName(p.target.calledAs) }) {
		report.At("requestItems").Fail(requestItems(body), badTableNames)
	}
	return parts, cmp.Or(report.Err(), r.invalid)
}

// readBatchEntries keeps one entry more than a batch may have, which is enough to refuse it.
func readBatchEntries(d *decoder, invalid *error) []batchEntry {
	entries := make([]batchEntry, 0, maxBatchWrites) // on the stack
	for i := range d.elements {
		if i > maxBatchWrites {
			d.skip()
			continue
		}
		var entry batchEntry
		for name := range d.fields {
			switch string(name) {
			case "PutRequest":
				entry.read(d, op.Put, "Item", invalid)
			case "DeleteRequest":
				entry.read(d, op.Delete, "Key", invalid)
			default:
				d.skip()
			}
		}
		entries = append(entries, entry)
	}
	return slices.Clone(entries)
}

func (e *batchEntry) read(d *decoder, action op.Action, member string, invalid *error) {
	e.action, e.requests = action, e.requests+1
	for name := range d.fields {
		if string(name) == member {
			e.item, e.hasItem = d.item(invalid), true
		} else {
			d.skip()
		}
	}
}

func (p tableWrites) constrain(at validate.Field) {
	if n := len(p.entries); n == 0 || n > maxBatchWrites {
		at.Fail("{"+p.target.calledAs+"=["+"..."[:min(n, 3)]+"]}", "Map value must satisfy constraint: "+
			"[Member must have length less than or equal to 25, Member must have length greater than or equal to 1]")
	}
	for i, entry := range p.entries {
		if entry.requests == 1 && !entry.hasItem {
			missing := map[op.Action]string{op.Put: "putRequest.item", op.Delete: "deleteRequest.key"}[entry.action]
			at.At(p.target.calledAs).At("member").Member(i).At(missing).Required(false)
		}
	}
}

func (s *service) lowerBatchWrite(ctx context.Context, parts []tableWrites, wantImages bool) ([]op.Write, error) {
	count := 0
	for _, p := range parts {
		for _, entry := range p.entries {
			if entry.requests != 1 {
				return nil, item.Invalid("Supplied AttributeValue has more than one datatypes set, must contain exactly one of the supported datatypes")
			}
			if err := checkSize(entry.action, entry.item); err != nil {
				return nil, err
			}
		}
		count += len(p.entries)
	}
	if count > maxBatchWrites {
		return nil, item.Invalid("Too many items requested for the BatchWriteItem call")
	}
	writes := make([]op.Write, 0, count)
	for i := range parts {
		table, err := resolve(ctx, s.db, parts[i].target.calledAs)
		if err != nil {
			return nil, err
		}
		parts[i].target = table
		for _, entry := range parts[i].entries {
			write, err := newWrite(table.Table, entry.action, entry.item, nil)
			if err != nil {
				return nil, cmp.Or(table.Key.Check(entry.item), err) // a batch words a bad item as a bad key
			}
			if repeatsWrite(writes, &write) {
				return nil, errDuplicateKeys
			}
			write.WantImages = wantImages
			writes = append(writes, write)
		}
	}
	return writes, nil
}

func repeatsWrite(writes []op.Write, write *op.Write) bool {
	for i := range writes {
		if bytes.Equal(writes[i].Key, write.Key) && writes[i].Table.ID == write.Table.ID {
			return true
		}
	}
	return false
}

func writeUnprocessedItems(w *jx.Writer, table target, entries []batchEntry) {
	if len(entries) == 0 {
		return
	}
	field(w, table.calledAs)
	w.ArrStart()
	for _, entry := range entries {
		if element(w); entry.action == op.Put {
			w.RawStr(`{"PutRequest":{"Item":`)
		} else {
			w.RawStr(`{"DeleteRequest":{"Key":`)
		}
		entry.item.WriteJSON(w)
		w.RawStr("}}")
	}
	w.ArrEnd()
}
