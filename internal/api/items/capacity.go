package items

import (
	"slices"
	"strconv"

	"github.com/go-faster/jx"

	"github.com/millrace-db/millrace/internal/item"
	"github.com/millrace-db/millrace/internal/op"
	"github.com/millrace-db/millrace/internal/schema"
)

const writeUnitBytes = 1 << 10

// meter adds up the capacity that DynamoDB would charge for a request. Unless the request asks for
// that, it does nothing.
type meter struct {
	total, byIndex bool
	// transactional is set in a transaction, which pays double for its tables' items and repeats
	// its units under this name.
	transactional string
	bills         []bill
}

// The names of a transaction's units.
const (
	readUnits  = "ReadCapacityUnits"
	writeUnits = "WriteCapacityUnits"
)

// bill is the units charged to one table, and to each of its indexes that was touched.
type bill struct {
	table   target
	units   float64
	indexes []indexBill
}

type indexBill struct {
	index *schema.Index
	units float64
}

func newMeter(returnConsumedCapacity string) meter {
	return meter{total: returnConsumedCapacity == "TOTAL", byIndex: returnConsumedCapacity == "INDEXES"}
}

func (m *meter) on() bool { return m.total || m.byIndex }

// charge adds units to a table, or to its index x if that is not nil.
func (m *meter) charge(table target, x *schema.Index, units float64) {
	i := slices.IndexFunc(m.bills, func(b bill) bool { return b.table.calledAs == table.calledAs })
	if i < 0 {
		i, m.bills = len(m.bills), append(m.bills, bill{table: table})
	}
	b := &m.bills[i]
	if x == nil {
		if b.units += units; m.transactional != "" {
			b.units += units
		}
	} else if i = slices.IndexFunc(b.indexes, func(b indexBill) bool { return b.index.ID == x.ID }); i >= 0 {
		b.indexes[i].units += units
	} else {
		b.indexes = append(b.indexes, indexBill{x, units})
	}
}

// unitsOf rounds a size up to whole units. Even nothing costs one.
func unitsOf(size, unitBytes int) float64 { return float64(max(1, (size+unitBytes-1)/unitBytes)) }

func readPrice(consistent bool) float64 {
	if consistent {
		return 1
	}
	return 0.5
}

// get charges for reading one whole item, which may be absent.
func (m *meter) get(table target, it item.Item, consistent bool) {
	if m.on() {
		m.charge(table, nil, unitsOf(it.Size(), op.ReadUnitBytes)*readPrice(consistent))
	}
}

// page charges for a page of a table, or of its index x.
func (m *meter) page(table target, x *schema.Index, page op.Page, consistent bool) {
	if m.on() {
		m.charge(table, x, unitsOf(page.Bytes, op.ReadUnitBytes)*readPrice(consistent))
		m.charge(table, nil, float64(page.FetchedUnits)*readPrice(consistent))
	}
}

// write charges for the larger image of an item, and likewise for each index entry that changed.
func (m *meter) write(table target, outcome op.Outcome) {
	if !m.on() {
		return
	}
	m.charge(table, nil, unitsOf(max(outcome.Old.Size(), outcome.New.Size()), writeUnitBytes))
	for i := range table.Indexes {
		x := &table.Indexes[i]
		change := table.EntryChange(x, nil, outcome.Old, outcome.New)
		if change.Remove == nil && change.Put == nil {
			continue
		}
		replaced := 0
		if table.IndexKey(x, nil, outcome.Old) != nil {
			replaced = table.Project(x, outcome.Old).Size()
		}
		if change.Remove != nil {
			m.charge(table, x, unitsOf(replaced, writeUnitBytes))
			replaced = 0
		}
		if change.Put != nil {
			m.charge(table, x, unitsOf(max(replaced, change.Entry.Size()), writeUnitBytes))
		}
	}
}

// writeOne writes the ConsumedCapacity of a request for one table.
func (m *meter) writeOne(w *jx.Writer) {
	if len(m.bills) > 0 {
		field(w, "ConsumedCapacity")
		m.writeBill(w, m.bills[0])
	}
}

// writeAll writes the ConsumedCapacity of a batch or a transaction.
func (m *meter) writeAll(w *jx.Writer) {
	if !m.on() {
		return
	}
	field(w, "ConsumedCapacity")
	w.ArrStart()
	for _, b := range m.bills {
		element(w)
		m.writeBill(w, b)
	}
	w.ArrEnd()
}

func (m *meter) writeBill(w *jx.Writer, b bill) {
	total := b.units
	for _, x := range b.indexes {
		total += x.units
	}
	w.ObjStart()
	field(w, "TableName")
	w.Str(b.table.calledAs)
	m.writeUnits(w, total)
	if m.byIndex {
		m.writePart(w, "Table", b.units)
		m.writeIndexes(w, "LocalSecondaryIndexes", b.indexes, true)
		m.writeIndexes(w, "GlobalSecondaryIndexes", b.indexes, false)
	}
	w.ObjEnd()
}

func (m *meter) writeIndexes(w *jx.Writer, name string, bills []indexBill, local bool) {
	bills = slices.DeleteFunc(slices.Clone(bills), func(b indexBill) bool { return (b.index.Kind == schema.Local) != local })
	if len(bills) == 0 {
		return
	}
	field(w, name)
	w.ObjStart()
	for _, b := range bills {
		m.writePart(w, b.index.Name, b.units)
	}
	w.ObjEnd()
}

func (m *meter) writePart(w *jx.Writer, name string, units float64) {
	field(w, name)
	w.ObjStart()
	m.writeUnits(w, units)
	w.ObjEnd()
}

func (m *meter) writeUnits(w *jx.Writer, units float64) {
	writeDouble(w, "CapacityUnits", units)
	if m.transactional != "" {
		writeDouble(w, m.transactional, units)
	}
}

// writeDouble writes 1 as 1.0, since some clients take the type from the spelling.
func writeDouble(w *jx.Writer, name string, halves float64) {
	field(w, name)
	w.Buf = strconv.AppendFloat(w.Buf, halves, 'f', 1, 64)
}
