package op

import (
	"cmp"

	"github.com/millrace-db/millrace/internal/item"
	"github.com/millrace-db/millrace/internal/schema"
)

// Pager turns a Read's rows, in order, into its Page.
type Pager struct {
	Page
	read  *Read
	table *schema.Table
	arena []byte // many small items share one allocation
}

// NewPager returns an empty page of a read of the table or of one of its indexes.
func NewPager(table *schema.Table, read *Read) Pager { return Pager{read: read, table: table} }

// Add takes the next row, and reports whether the page has room for more. The row may be reused
// afterwards. If the read fetches, whole is the item behind the row; otherwise it is absent.
func (p *Pager) Add(row, whole item.Item) bool {
	p.Scanned++
	p.Bytes += row.Size()
	result := row
	if whole.Exists() {
		result = whole
		p.FetchedUnits += (whole.Size() + ReadUnitBytes - 1) / ReadUnitBytes
	}
	if p.read.Filter.Holds(result) {
		if p.Count++; !p.read.CountOnly {
			p.Items = append(p.Items, p.keep(p.read.Projection.Apply(result)))
		}
	}
	if p.Scanned == p.read.Limit || p.Weight() >= p.read.PageBytes() {
		p.LastKey = row.Pick(p.table.KeyNames(p.table.IndexByID(p.read.Index)))
		return false
	}
	return true
}

func (p *Pager) keep(it item.Item) item.Item {
	const firstArena, largestArena = 4 << 10, 64 << 10
	if len(it) > cap(p.arena)-len(p.arena) {
		p.arena = make([]byte, 0, max(len(it), min(largestArena, max(firstArena, 2*cap(p.arena)))))
	}
	start := len(p.arena)
	p.arena = append(p.arena, it...)
	return p.arena[start:len(p.arena):len(p.arena)]
}

// PageBytes is the Weight at which the read's page ends.
func (r *Read) PageBytes() int { return cmp.Or(r.MaxBytes, MaxPageBytes) }

// Weight is what counts against a page's size: the rows scanned and the items fetched.
func (p *Page) Weight() int { return p.Bytes + p.FetchedUnits*ReadUnitBytes }

// Extend appends a page of the rows that follow, and lowers the read's limits by what it used.
func (p *Page) Extend(next Page, read *Read) {
	if p.Items == nil {
		p.Items = next.Items
	} else {
		p.Items = append(p.Items, next.Items...)
	}
	p.Count += next.Count
	p.Scanned += next.Scanned
	p.Bytes += next.Bytes
	p.FetchedUnits += next.FetchedUnits
	p.LastKey = next.LastKey
	read.MaxBytes = read.PageBytes() - next.Weight()
	if read.Limit > 0 {
		read.Limit -= next.Scanned
	}
}
