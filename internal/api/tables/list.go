package tables

import (
	"context"
	"sort"

	"github.com/millrace-db/millrace/internal/api"
	"github.com/millrace-db/millrace/internal/api/validate"
)

const maxListed = 100

type listRequest struct {
	ExclusiveStartTableName *string
	Limit                   *int64
}

type listed struct {
	TableNames             []string
	LastEvaluatedTableName string `json:",omitempty"`
}

func (s service) listTables(ctx context.Context, _ *api.Call, request *listRequest) (*listed, error) {
	var report validate.Report
	limit, start := int64(maxListed), ""
	if request.Limit != nil {
		limit = *request.Limit
		report.At("limit").Range(limit, 1, maxListed)
	}
	if request.ExclusiveStartTableName != nil {
		start = *request.ExclusiveStartTableName
		report.At("exclusiveStartTableName").Name(start)
	}
	if err := report.Err(); err != nil {
		return nil, err
	}
	tables, err := s.db.List(ctx)
	if err != nil {
		return nil, err
	}
	page := &listed{TableNames: []string{}}
	tables = tables[sort.Search(len(tables), func(i int) bool { return tables[i].Name > start }):]
	if len(tables) > int(limit) {
		tables, page.LastEvaluatedTableName = tables[:limit], tables[limit-1].Name
	}
	for _, table := range tables {
		page.TableNames = append(page.TableNames, table.Name)
	}
	return page, nil
}
