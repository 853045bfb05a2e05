package partition

import (
	"encoding/binary"
	"time"

	"github.com/millrace-db/millrace/internal/item"
	"github.com/millrace-db/millrace/internal/schema"
)

// Client tokens, and the aborts that recovery logs, are needed for ten minutes. Deleting each would
// double a transaction's cost, so they go into one of a few spaces by the period in which they were
// written, and every replica empties the old spaces as its log's clock enters a new period.
const (
	tokenLife   = int64(10 * time.Minute)
	tokenSpaces = 4
)

func tokenSpace(period int64) schema.ID { return firstTokenSpace + schema.ID(period%tokenSpaces) }

func (b *rows) forgetTokens(span schema.Span, from, to int64) {
	if period := to / tokenLife; from != 0 && period != from/tokenLife {
		b.Clear(tokenSpace(period+1), span)
		b.Clear(tokenSpace(period+2), span)
	}
}

// memo is a used token, or an abort.
type memo struct {
	written int64
	digest  [16]byte
	attempt [16]byte
}

// now is the owner's reading of the log's clock.
func (o *owner) now() int64 { return max(time.Now().UnixNano(), o.head.Get().Time) }

func (e *edit) remember(key schema.Key, m memo) {
	m.written = e.owner.now()
	e.notBefore = max(e.notBefore, m.written)
	encoded := binary.BigEndian.AppendUint64(make([]byte, 0, 40), uint64(m.written))
	encoded = append(append(encoded, m.digest[:]...), m.attempt[:]...)
	e.set(tokenSpace(m.written/tokenLife), key, item.New(item.Attribute{Name: "m", Value: item.NewBinary(encoded)}))
}

// recall returns what was remembered under a key in the last ten minutes, if anything.
func (e *edit) recall(key schema.Key) (m memo, found bool, err error) {
	now := e.owner.now()
	for _, period := range [...]int64{now / tokenLife, now/tokenLife - 1} {
		row, err := e.get(tokenSpace(period), key)
		if err != nil {
			return m, false, err
		}
		if row.Exists() {
			encoded := row.Get("m").Bytes()
			m = memo{int64(binary.BigEndian.Uint64(encoded)), [16]byte(encoded[8:]), [16]byte(encoded[24:])}
			if now-m.written < tokenLife {
				return m, true, nil
			}
		}
	}
	return memo{}, false, nil
}
