package tables

import (
	"cmp"
	"math"
	"time"

	"github.com/millrace-db/millrace/internal/api/validate"
	"github.com/millrace-db/millrace/internal/item"
	"github.com/millrace-db/millrace/internal/schema"
)

const (
	provisioned   = "PROVISIONED"
	payPerRequest = "PAY_PER_REQUEST"

	noLimit = -1 // lifts a limit on on-demand throughput
)

// onDemandWarmth is the warm throughput with which DynamoDB starts an on-demand table.
var onDemandWarmth = schema.Units{Read: 12_000, Write: 4_000}

var errUnitsOnDemand = invalidParameter("Neither ReadCapacityUnits nor WriteCapacityUnits can be specified when BillingMode is PAY_PER_REQUEST")

// Throughput is the members with which a request declares a table's or a global index's capacity.
type Throughput struct {
	ProvisionedThroughput *ProvisionedThroughput `json:",omitempty"`
	OnDemandThroughput    *OnDemandThroughput    `json:",omitempty"`
	WarmThroughput        *WarmThroughput        `json:",omitempty"`
}

// ProvisionedThroughput is the capacity of a table that is not on demand.
type ProvisionedThroughput struct{ ReadCapacityUnits, WriteCapacityUnits *int64 }

// OnDemandThroughput is the limit declared for an on-demand table.
type OnDemandThroughput struct {
	MaxReadRequestUnits  *int64 `json:",omitempty"`
	MaxWriteRequestUnits *int64 `json:",omitempty"`
}

// WarmThroughput is the load that a table should be ready for.
type WarmThroughput struct{ ReadUnitsPerSecond, WriteUnitsPerSecond *int64 }

func (p *ProvisionedThroughput) constrain(field validate.Field) {
	if p == nil {
		return
	}
	if write := field.At("writeCapacityUnits"); write.Required(p.WriteCapacityUnits != nil) {
		write.Range(*p.WriteCapacityUnits, 1, math.MaxInt64)
	}
	if read := field.At("readCapacityUnits"); read.Required(p.ReadCapacityUnits != nil) {
		read.Range(*p.ReadCapacityUnits, 1, math.MaxInt64)
	}
}

func (p *ProvisionedThroughput) units() schema.Units {
	return schema.Units{Read: *p.ReadCapacityUnits, Write: *p.WriteCapacityUnits}
}

// apply makes the declared changes to c, the capacity of subject: the table or one of its indexes.
// The caller has checked ProvisionedThroughput against the billing mode.
func (t Throughput) apply(table *schema.Table, c *schema.Capacity, subject string) error {
	limit, warm, current := valueOf(t.OnDemandThroughput), valueOf(t.WarmThroughput), warmth(*c, table.Settings.OnDemand)
	if t.ProvisionedThroughput != nil {
		provision(c, t.ProvisionedThroughput.units(), time.Now())
	}
	if isNew(table) {
		current = warmth(*c, table.Settings.OnDemand)
	}
	return cmp.Or(
		setMaximum(table, subject, "Read", &c.Maximum.Read, limit.MaxReadRequestUnits),
		setMaximum(table, subject, "Write", &c.Maximum.Write, limit.MaxWriteRequestUnits),
		setWarmth(table, subject, "Read", &c.Warm.Read, warm.ReadUnitsPerSecond, current.Read),
		setWarmth(table, subject, "Write", &c.Warm.Write, warm.WriteUnitsPerSecond, current.Write),
	)
}

func setMaximum(table *schema.Table, subject, kind string, units, wanted *int64) error {
	switch {
	case wanted == nil:
		return nil
	case !table.Settings.OnDemand && isNew(table):
		return invalidParameter("Max%sRequestUnits for OnDemandThroughput cannot be specified when table BillingMode is PROVISIONED.", kind)
	case !table.Settings.OnDemand:
		return invalidParameter("Max%sRequestUnits for OnDemandThroughput cannot be specified when the table BillingMode is PROVISIONED", kind)
	case *wanted < 1 && (*wanted != noLimit || isNew(table)):
		return invalidParameter("Requested Max%sRequestUnits for OnDemandThroughput for %s is outside of valid range", kind, subject)
	}
	*units = *wanted
	return nil
}

func setWarmth(table *schema.Table, subject, kind string, units, wanted *int64, current int64) error {
	if wanted == nil {
		return nil
	}
	if *wanted >= max(current, 1) {
		*units = *wanted
		return nil
	}
	bound := "current WarmThroughput, decreasing WarmThroughput is not supported"
	if isNew(table) && table.Settings.OnDemand {
		bound = "initial throughput for OnDemand. See: " +
			"https://docs.aws.amazon.com/amazondynamodb/latest/developerguide/on-demand-capacity-mode.html#on-demand-capacity-mode-initial"
	} else if isNew(table) {
		bound = kind + "CapacityUnits of ProvisionedThroughput"
	}
	return invalidParameter("Requested %sUnitsPerSecond for WarmThroughput for %s is lower than %s", kind, subject, bound)
}

// warmth returns the warm throughput: what was asked for, or what the billing mode implies.
func warmth(c schema.Capacity, onDemand bool) schema.Units {
	floor := c.Provisioned
	if onDemand {
		floor = onDemandWarmth
	}
	return schema.Units{Read: max(c.Warm.Read, floor.Read), Write: max(c.Warm.Write, floor.Write)}
}

func provision(c *schema.Capacity, units schema.Units, now time.Time) {
	before := c.Provisioned
	c.Provisioned = units
	if before == (schema.Units{}) {
		return
	}
	if units.Read > before.Read || units.Write > before.Write {
		c.Increased = now
	}
	if units.Read < before.Read || units.Write < before.Write {
		c.Decreases, c.Decreased = decreasesOn(now, *c)+1, now
	}
}

func decreasesOn(day time.Time, c schema.Capacity) int {
	if day.Truncate(24 * time.Hour).After(c.Decreased) {
		return 0
	}
	return c.Decreases
}

// checkChanges refuses to provision what is provisioned already.
func (t Throughput) checkChanges(c schema.Capacity, subject string) error {
	if t.ProvisionedThroughput == nil || t.ProvisionedThroughput.units() != c.Provisioned {
		return nil
	}
	return item.Invalidf("The provisioned throughput for the %s will not change. The requested value equals the current value. "+
		"Current ReadCapacityUnits provisioned for the %[1]s: %[2]d. Requested ReadCapacityUnits: %[2]d. "+
		"Current WriteCapacityUnits provisioned for the %[1]s: %[3]d. Requested WriteCapacityUnits: %[3]d. "+
		"Refer to the Amazon DynamoDB Developer Guide for current limits and how to request higher limits.",
		subject, c.Provisioned.Read, c.Provisioned.Write)
}

// CapacityDescription is the members that describe a table's or a global index's capacity.
type CapacityDescription struct {
	ProvisionedThroughput struct {
		ReadCapacityUnits, WriteCapacityUnits      int64
		NumberOfDecreasesToday                     int
		LastIncreaseDateTime, LastDecreaseDateTime Timestamp `json:",omitempty"`
	}
	OnDemandThroughput struct {
		MaxReadRequestUnits, MaxWriteRequestUnits int64 `json:",omitempty"`
	} `json:",omitzero"`
	WarmThroughput struct {
		ReadUnitsPerSecond, WriteUnitsPerSecond int64
		Status                                  Status
	}
}

func describeCapacity(c schema.Capacity, onDemand bool) (d CapacityDescription) {
	p := &d.ProvisionedThroughput
	p.ReadCapacityUnits, p.WriteCapacityUnits = c.Provisioned.Read, c.Provisioned.Write
	p.NumberOfDecreasesToday = decreasesOn(time.Now(), c)
	p.LastIncreaseDateTime, p.LastDecreaseDateTime = At(c.Increased), At(c.Decreased)
	if c.Maximum.Read > 0 || c.Maximum.Write > 0 {
		d.OnDemandThroughput.MaxReadRequestUnits, d.OnDemandThroughput.MaxWriteRequestUnits = c.Maximum.Read, c.Maximum.Write
	}
	w, warm := &d.WarmThroughput, warmth(c, onDemand)
	w.ReadUnitsPerSecond, w.WriteUnitsPerSecond = warm.Read, warm.Write
	w.Status = Active // Terraform waits for it
	return d
}
