package placement

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/millrace-db/millrace/internal/catalog"
	"github.com/millrace-db/millrace/internal/op"
	"github.com/millrace-db/millrace/internal/schema"
)

// Unit is a partition, written "7", or an index range, written "i70". Exactly one field is set.
type Unit struct {
	Partition catalog.PartitionID
	Range     schema.ID
}

func (u Unit) String() string {
	if u.Range != 0 {
		return fmt.Sprint("i", u.Range)
	}
	return fmt.Sprint(u.Partition)
}

// MarshalText is String.
func (u Unit) MarshalText() ([]byte, error) { return []byte(u.String()), nil }

// UnmarshalText reads what String writes.
func (u *Unit) UnmarshalText(text []byte) error {
	digits, isRange := strings.CutPrefix(string(text), "i")
	id, err := strconv.ParseUint(digits, 10, 32)
	switch {
	case err != nil || id == 0:
		return op.Errorf(op.Invalid, "%.40q names neither a partition, such as 7, nor an index range, such as i70", text)
	case isRange:
		*u = Unit{Range: schema.ID(id)}
	default:
		*u = Unit{Partition: catalog.PartitionID(id)}
	}
	return nil
}
