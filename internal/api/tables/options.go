package tables

import (
	"cmp"
	"encoding/json"
	"time"

	"github.com/millrace-db/millrace/internal/api/validate"
	"github.com/millrace-db/millrace/internal/schema"
)

// Options is the members that CreateTable and UpdateTable share.
type Options struct {
	Throughput
	BillingMode               *string              `json:",omitempty"`
	StreamSpecification       *StreamSpecification `json:",omitempty"`
	SSESpecification          *SSESpecification    `json:",omitempty"`
	TableClass                *string              `json:",omitempty"`
	DeletionProtectionEnabled *bool                `json:",omitempty"`
}

// SSESpecification asks for server-side encryption.
type SSESpecification struct {
	Enabled        *bool   `json:",omitempty"`
	SSEType        *string `json:",omitempty"`
	KMSMasterKeyID string  `json:"KMSMasterKeyId,omitempty"`
}

// Unsupported is the members of CreateTable and UpdateTable that are read only to be refused.
type Unsupported struct {
	ReplicaUpdates, GlobalTableWitnessUpdates, VectorIndexes, VectorIndexUpdates []json.RawMessage `json:",omitempty"`

	ResourcePolicy, MultiRegionConsistency, GlobalTableSourceArn, GlobalTableSettingsReplicationMode string `json:",omitempty"`

	DisassociationProtectionEnabled bool `json:",omitempty"`
}

func (u *Unsupported) check() error {
	const globalTables, vectors = "global tables", "vector indexes"
	for _, member := range []struct {
		name, feature string
		set           bool
	}{
		{"ResourcePolicy", "resource policies", u.ResourcePolicy != ""},
		{"ReplicaUpdates", globalTables, len(u.ReplicaUpdates) > 0},
		{"GlobalTableWitnessUpdates", globalTables, len(u.GlobalTableWitnessUpdates) > 0},
		{"MultiRegionConsistency", globalTables, u.MultiRegionConsistency != ""},
		{"GlobalTableSourceArn", globalTables, u.GlobalTableSourceArn != ""},
		{"GlobalTableSettingsReplicationMode", globalTables, cmp.Or(u.GlobalTableSettingsReplicationMode, "DISABLED") != "DISABLED"},
		{"DisassociationProtectionEnabled", globalTables, u.DisassociationProtectionEnabled},
		{"VectorIndexes", vectors, len(u.VectorIndexes) > 0},
		{"VectorIndexUpdates", vectors, len(u.VectorIndexUpdates) > 0},
	} {
		if member.set {
			return unsupported(member.name, member.feature)
		}
	}
	return nil
}

func (o *Options) constrain(report *validate.Report) {
	constrainEnum(report.At("billingMode"), o.BillingMode, provisioned, payPerRequest)
	o.ProvisionedThroughput.constrain(report.At("provisionedThroughput"))
	if stream := o.StreamSpecification; stream != nil {
		stream.constrain(report.At("streamSpecification"))
	}
	if o.SSESpecification != nil {
		constrainEnum(report.At("sSESpecification").At("sSEType"), o.SSESpecification.SSEType, "AES256", "KMS")
	}
	constrainEnum(report.At("tableClass"), o.TableClass, "STANDARD", "STANDARD_INFREQUENT_ACCESS")
}

// check judges the options against each other.
func (o *Options) check() error {
	switch sse := valueOf(o.SSESpecification); {
	case valueOf(o.BillingMode) == payPerRequest && o.ProvisionedThroughput != nil:
		return errUnitsOnDemand
	case sse.Enabled != nil && !*sse.Enabled && sse.SSEType != nil:
		return invalidParameter("SSEType can not be specified if Enabled is false")
	case valueOf(sse.Enabled) || sse.SSEType != nil || sse.KMSMasterKeyID != "":
		return unsupported("SSESpecification", "server-side encryption; encrypt the volume that holds its data")
	}
	return nil
}

// apply makes the changes that the options ask for.
func (o *Options) apply(table *schema.Table) error {
	settings := &table.Settings
	if o.BillingMode != nil {
		setBilling(table, *o.BillingMode == payPerRequest)
	}
	if o.TableClass != nil {
		settings.Class = *o.TableClass
	}
	if o.DeletionProtectionEnabled != nil {
		settings.Protected = *o.DeletionProtectionEnabled
	}
	if o.StreamSpecification != nil {
		if err := o.StreamSpecification.apply(table); err != nil {
			return err
		}
	}
	if settings.OnDemand && o.ProvisionedThroughput != nil {
		return errUnitsOnDemand
	}
	return o.Throughput.apply(table, &settings.Capacity, "table")
}

// setBilling switches the billing mode, and forgets the capacity that belonged to the other.
func setBilling(table *schema.Table, onDemand bool) {
	if table.Settings.OnDemand == onDemand {
		return
	}
	if table.Settings.OnDemand = onDemand; onDemand {
		table.Settings.OnDemandSince = time.Now()
	}
	table.Settings.Capacity = schema.Capacity{Warm: table.Settings.Capacity.Warm}
	for _, x := range globalIndexes(table) {
		x.Settings.Capacity = schema.Capacity{Warm: x.Settings.Capacity.Warm}
	}
}
