package tables

import (
	"context"

	"github.com/millrace-db/millrace/internal/api"
	"github.com/millrace-db/millrace/internal/api/validate"
	"github.com/millrace-db/millrace/internal/item"
	"github.com/millrace-db/millrace/internal/schema"
)

type expirySetting struct {
	TimeToLiveSpecification *struct {
		AttributeName *string
		Enabled       *bool
	}
}

type expiryRequest struct {
	TableName *string
	expirySetting
}

func (s service) updateTimeToLive(ctx context.Context, _ *api.Call, request *expiryRequest) (*expirySetting, error) {
	name, err := Name(request.TableName)
	if err != nil {
		return nil, err
	}
	var report validate.Report
	wanted := request.TimeToLiveSpecification
	if field := report.At("timeToLiveSpecification"); field.Required(wanted != nil) {
		field.At("enabled").Required(wanted.Enabled != nil)
		constrainText(field.At("attributeName"), wanted.AttributeName, 1, maxAttributeName)
	}
	if err := report.Err(); err != nil {
		return nil, err
	}
	_, err = s.alter(ctx, name, func(table *schema.Table) error {
		return setExpiry(table, *wanted.AttributeName, *wanted.Enabled)
	})
	return &request.expirySetting, err
}

func setExpiry(table *schema.Table, attribute string, enable bool) error {
	switch current := table.Expiry; {
	case current == nil && !enable:
		return item.Invalid("TimeToLive is already disabled")
	case current == nil:
		table.Expiry = &schema.Expiry{Attribute: attribute}
	case current.Attribute != attribute:
		return item.Invalid("TimeToLive is active on a different AttributeName: current AttributeName is " + current.Attribute)
	case enable:
		return item.Invalid("TimeToLive is already enabled")
	default:
		table.Expiry = nil
	}
	return nil
}

type expiryDescription struct {
	TimeToLiveStatus string
	AttributeName    string `json:",omitempty"`
}

type expiryDescribed struct{ TimeToLiveDescription expiryDescription }

func (s service) describeTimeToLive(ctx context.Context, _ *api.Call, request *tableRequest) (*expiryDescribed, error) {
	table, err := s.find(ctx, request.TableName)
	if err != nil {
		return nil, err
	}
	if table.Expiry == nil {
		return &expiryDescribed{expiryDescription{TimeToLiveStatus: "DISABLED"}}, nil
	}
	return &expiryDescribed{expiryDescription{"ENABLED", table.Expiry.Attribute}}, nil
}
