package tables

import (
	"time"

	"github.com/millrace-db/millrace/internal/api/validate"
	"github.com/millrace-db/millrace/internal/item"
	"github.com/millrace-db/millrace/internal/schema"
)

// labelLayout is the format of a stream's label, which is the time in UTC when it was enabled.
const labelLayout = "2006-01-02T15:04:05.000"

// StreamSpecification turns a table's stream on or off.
type StreamSpecification struct {
	StreamEnabled  *bool
	StreamViewType *string `json:",omitempty"`
}

func (s *StreamSpecification) constrain(field validate.Field) {
	field.At("streamEnabled").Required(s.StreamEnabled != nil)
	constrainEnum(field.At("streamViewType"), s.StreamViewType,
		string(schema.OldImageView), string(schema.KeysOnlyView), string(schema.BothImageView), string(schema.NewImageView))
}

func (s *StreamSpecification) apply(table *schema.Table) error {
	if *s.StreamEnabled {
		return s.enable(table)
	}
	return s.disable(table)
}

func (s *StreamSpecification) enable(table *schema.Table) error {
	switch {
	case s.StreamViewType == nil && isNew(table):
		return invalidParameter("Table is being created with a stream enabled, UpdateViewType is required")
	case s.StreamViewType == nil:
		return invalidParameter("If stream is being enabled then UpdateViewType is required")
	case valueOf(table.Stream).Enabled:
		return item.Invalid("Table already has an enabled stream: TableName: " + table.Name)
	}
	table.Stream = &schema.Stream{Label: nextLabel(table.Stream), View: schema.StreamView(*s.StreamViewType), Enabled: true}
	return nil
}

func (s *StreamSpecification) disable(table *schema.Table) error {
	switch {
	case s.StreamViewType != nil && isNew(table):
		return invalidParameter("Table is being created with a stream disabled, UpdateViewType should not be specified")
	case s.StreamViewType != nil:
		return invalidParameter("If stream is being disabled, then UpdateViewType must not be specified")
	case isNew(table):
		return nil
	case !valueOf(table.Stream).Enabled:
		return item.Invalid("Table has no stream to disable: TableName: " + table.Name)
	}
	table.Stream.Enabled = false
	return nil
}

// nextLabel returns a label later than the previous stream's, whatever the clock says.
func nextLabel(previous *schema.Stream) string {
	now := time.Now().UTC()
	if last, err := time.Parse(labelLayout, valueOf(previous).Label); err == nil && now.Sub(last) < time.Millisecond {
		now = last.Add(time.Millisecond)
	}
	return now.Format(labelLayout)
}
