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

// apply makes the declared changes to c. The caller has checked ProvisionedThroughput against
// the billing mode, in words that depend on the operation.
func (t Throughput) apply(c *schema.Capacity, onDemand bool) (err error) {
	if t.ProvisionedThroughput != nil {
		provision(c, t.ProvisionedThroughput.units(), time.Now())
	}
	if limit := t.OnDemandThroughput; limit != nil {
		if !onDemand {
			return invalidParameter("MaxReadRequestUnits and MaxWriteRequestUnits for OnDemandThroughput cannot be specified when table BillingMode is PROVISIONED")
		}
		if c.Maximum, err = merge("OnDemandThroughput", c.Maximum, limit.MaxReadRequestUnits, limit.MaxWriteRequestUnits, noLimit); err != nil {
			return err
		}
	}
	if warm := t.WarmThroughput; warm != nil {
		before := c.Warm
		if c.Warm, err = merge("WarmThroughput", before, warm.ReadUnitsPerSecond, warm.WriteUnitsPerSecond, 1); err != nil {
			return err
		}
		if c.Warm.Read < before.Read || c.Warm.Write < before.Write {
			return invalidParameter("Requested WarmThroughput is lower than current WarmThroughput, decreasing WarmThroughput is not supported")
		}
	}
	return nil
}

// merge replaces those of the units that are given.
func merge(parameter string, units schema.Units, read, write *int64, least int64) (schema.Units, error) {
	if read == nil && write == nil {
		return units, invalidParameter("%s must specify read units, write units or both", parameter)
	}
	for _, given := range []*int64{read, write} {
		if given != nil && (*given < least || *given == 0) {
			return units, invalidParameter("Requested units for %s are outside of valid range", parameter)
		}
	}
	return schema.Units{Read: cmp.Or(valueOf(read), units.Read), Write: cmp.Or(valueOf(write), units.Write)}, nil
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
	floor := c.Provisioned
	if onDemand {
		floor = onDemandWarmth
	}
	if c.Maximum.Read > 0 || c.Maximum.Write > 0 {
		d.OnDemandThroughput.MaxReadRequestUnits, d.OnDemandThroughput.MaxWriteRequestUnits = c.Maximum.Read, c.Maximum.Write
	}
	w := &d.WarmThroughput
	w.ReadUnitsPerSecond, w.WriteUnitsPerSecond = cmp.Or(c.Warm.Read, floor.Read), cmp.Or(c.Warm.Write, floor.Write)
	w.Status = Active // Terraform waits for it
	return d
}
