package backups

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"time"

	"github.com/millrace-db/millrace/internal/api"
	"github.com/millrace-db/millrace/internal/api/tables"
	"github.com/millrace-db/millrace/internal/backup"
	"github.com/millrace-db/millrace/internal/item"
	"github.com/millrace-db/millrace/internal/op"
	"github.com/millrace-db/millrace/internal/schema"
)

// Routes returns the operations behind `millrace import`, `backup` and `restore`.
func Routes(jobs *backup.Service) []api.Route {
	s := service{jobs}
	return []api.Route{
		api.PostBytes("import", s.PutBatch),
		api.Post("backup/begin", s.beginArchive),
		api.Post("backup/part", s.ReadPart),
		api.Post("backup/end", func(ctx context.Context, id string) (struct{}, error) { return struct{}{}, s.EndArchive(ctx, id) }),
		api.Post("restore/begin", s.beginLoad),
		api.PostBytes("restore/part", s.loadPart),
	}
}

// archivedDefinition is a CreateTable request, and the settings that have operations of their own.
type archivedDefinition struct {
	*tables.Definition
	TimeToLiveAttribute  string `json:",omitempty"`
	RecoveryPeriodInDays uint8  `json:",omitempty"`
}

func (s service) beginArchive(ctx context.Context, _ struct{}) (backup.Archive, error) {
	archive, all, err := s.BeginArchive(ctx)
	if err != nil {
		return archive, err
	}
	for _, table := range all {
		d := archivedDefinition{Definition: tables.WholeDefinitionOf(table)}
		if table.Expiry != nil {
			d.TimeToLiveAttribute = table.Expiry.Attribute
		}
		if table.Recovery != nil {
			d.RecoveryPeriodInDays = uint8(table.Recovery.Period / day)
		}
		text, err := json.Marshal(d)
		if err != nil {
			return archive, err
		}
		archive.Tables = append(archive.Tables, backup.ArchivedTable{Name: table.Name, UUID: table.Settings.UUID, Definition: text})
	}
	return archive, nil
}

func (s service) beginLoad(ctx context.Context, archive backup.Archive) ([]backup.LoadState, error) {
	if !jobID.MatchString(archive.ID) {
		return nil, item.Invalid("The backup has no valid ID")
	}
	var targets []*schema.Table
	named := map[string]bool{}
	for _, archived := range archive.Tables {
		target, err := parseDefinition(archived.Definition)
		if err != nil {
			return nil, item.Invalidf("The definition of table %.255q cannot be used: %v", archived.Name, err)
		}
		if named[target.Name] {
			return nil, item.Invalidf("The backup holds table %s twice", target.Name)
		}
		targets, named[target.Name] = append(targets, target), true
	}
	states, err := s.BeginLoad(ctx, archive.ID, targets)
	if errors.Is(err, backup.ErrTargetTaken) || errors.Is(err, backup.ErrTargetBusy) {
		err = op.Errorf(op.InUse, "nothing was restored, because %v; delete it, or choose the others with --table", err)
	}
	return states, err
}

func (s service) loadPart(ctx context.Context, body []byte) (struct{}, error) {
	request, err := backup.ParseLoadRequest(body)
	if err == nil {
		err = s.LoadPart(ctx, request)
	}
	return struct{}{}, err
}

func parseDefinition(text []byte) (*schema.Table, error) {
	d := archivedDefinition{Definition: new(tables.Definition)}
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.DisallowUnknownFields() // a newer Millrace's setting must not be lost in silence
	if err := decoder.Decode(&d); err != nil {
		return nil, err
	}
	table, err := d.Table()
	if err != nil {
		return nil, err
	}
	if d.TimeToLiveAttribute != "" {
		table.Expiry = &schema.Expiry{Attribute: d.TimeToLiveAttribute}
	}
	if d.RecoveryPeriodInDays > 0 {
		table.Recovery = &schema.Recovery{Period: time.Duration(min(d.RecoveryPeriodInDays, mostRecoveryDays)) * day}
	}
	return table, nil
}
