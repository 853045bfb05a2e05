package backup

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"slices"
	"time"

	"github.com/millrace-db/millrace/internal/catalog"
	"github.com/millrace-db/millrace/internal/cluster"
	"github.com/millrace-db/millrace/internal/item"
	"github.com/millrace-db/millrace/internal/itemfile"
	"github.com/millrace-db/millrace/internal/op"
	"github.com/millrace-db/millrace/internal/schema"
)

// Archive is every table as of one moment. A client fetches it part by part and stores it, so the
// server needs no access to the store, and sends it back the same way.
type Archive struct {
	ID     string
	At     time.Time
	Tables []ArchivedTable
}

// ArchivedTable is a table of an archive.
type ArchivedTable struct {
	Name, UUID string
	Definition json.RawMessage // in the API's terms, so that it is checked like any other on its way back
}

// PartRequest asks for a part of an archive.
type PartRequest struct {
	Archive string
	At      time.Time
	Table   string // its UUID
	From    schema.Key
}

// LoadState says how far the restore of an archived table has come.
type LoadState struct {
	Job   string // empty once it has all its parts
	Parts int
}

// LoadRequest hands over a table's next part.
type LoadRequest struct {
	LoadState
	// Total is set on the last part, and is the number of items in them all.
	Total *int64
	Data  []byte `json:"-"`
}

// Encode returns the request as a line of JSON and then its data, which in base64 would take a tenth of a restore.
func (r LoadRequest) Encode() []byte {
	line, _ := json.Marshal(r) // it holds only strings and integers
	return slices.Concat(line, []byte("\n"), r.Data)
}

// ParseLoadRequest reverses Encode. Data is a slice of the body.
func ParseLoadRequest(body []byte) (r LoadRequest, err error) {
	line, data, found := bytes.Cut(body, []byte("\n"))
	if r.Data = data; !found || len(data) == 0 || json.Unmarshal(line, &r) != nil {
		return r, item.Invalid("The request is not a line of JSON and a part; use the command of the server's version")
	}
	return r, nil
}

// archivePin keeps a client from naming the pin of a job.
func archivePin(id string) string { return "archive-" + id }

// BeginArchive chooses an archive's moment, and returns the tables that were ready by then.
func (s *Service) BeginArchive(ctx context.Context) (archive Archive, tables []*schema.Table, err error) {
	archive.ID = newID()
	if tables, err = s.Router.List(ctx); err == nil {
		archive.At, err = s.pinPresent(ctx, archivePin(archive.ID))
	}
	return archive, slices.DeleteFunc(tables, func(table *schema.Table) bool { return table.Phase != schema.Ready }), err
}

// EndArchive lets the logs be trimmed past an archive's moment.
func (s *Service) EndArchive(ctx context.Context, id string) error {
	_, err := s.Catalog.Update(ctx, func(draft *catalog.State) error {
		cluster.Pins.Delete(draft, archivePin(id))
		return nil
	})
	return err
}

func (s *Service) holdPart() (release func(), err error) {
	select {
	case s.parts <- struct{}{}:
		return func() { <-s.parts }, nil
	default:
		return nil, op.Errorf(op.Overloaded, "Too many backups and restores are running")
	}
}

// ReadPart returns a part of an archive, and keeps its moment readable for a while longer.
func (s *Service) ReadPart(ctx context.Context, request PartRequest) (Part, error) {
	release, err := s.holdPart()
	if err != nil {
		return Part{}, err
	}
	defer release()
	tables, err := s.Router.List(ctx)
	if err != nil {
		return Part{}, err
	}
	i := slices.IndexFunc(tables, func(table *schema.Table) bool { return table.Settings.UUID == request.Table })
	if i < 0 || tables[i].Phase == schema.Filling || len(request.Archive) != len(newID()) {
		return Part{}, op.Errorf(op.NotFound, "The table has been deleted since the backup began")
	}
	name := archivePin(request.Archive)
	pin, err := cluster.Pins.Get(s.Catalog.Get(), name)
	if err == nil && (pin == nil || time.Until(pin.Until) < pinLife-time.Minute) {
		err = s.pin(ctx, name, request.At)
	}
	if err != nil {
		return Part{}, err
	}
	return s.readPart(ctx, tables[i], request.At, request.From)
}

// BeginLoad creates all the tables of an archive or none, but for those that an earlier call made.
func (s *Service) BeginLoad(ctx context.Context, archive string, targets []*schema.Table) (states []LoadState, err error) {
	_, err = s.Catalog.Update(ctx, func(draft *catalog.State) error {
		loads, err := list(draft, Load)
		if err != nil {
			return err
		}
		states = make([]LoadState, len(targets))
		for i, target := range targets {
			if table := draft.Table(target.Name); table != nil && table.Settings.Archive == archive && table.Phase != schema.Leaving {
				if at := slices.IndexFunc(loads, func(job *Job) bool { return job.Table == table.ID && !job.Filled }); at >= 0 {
					states[i] = LoadState{loads[at].ID, loads[at].Parts}
				}
				continue
			}
			target.Settings.Archive = archive
			job := &Job{ID: newID(), Kind: Load, Target: target}
			if err := record(draft, job); err != nil {
				return err
			}
			states[i].Job = job.ID
		}
		return nil
	})
	return states, err
}

// LoadPart writes a part to its table. After the last, a service builds the indexes and opens the
// table. Repeating it is harmless.
func (s *Service) LoadPart(ctx context.Context, request LoadRequest) error {
	release, err := s.holdPart()
	if err != nil {
		return err
	}
	defer release()
	state, err := s.Catalog.Sync(ctx)
	if err != nil {
		return err
	}
	job, err := awaiting(state, request)
	if job == nil {
		return err
	}
	written, err := s.loadItems(ctx, job, request.Data)
	if err != nil {
		return err
	}
	_, err = s.Catalog.Update(ctx, func(draft *catalog.State) error {
		job, err := awaiting(draft, request)
		if job == nil {
			return err
		}
		switch job.Parts, job.Items = job.Parts+1, job.Items+written.Items; {
		case request.Total == nil:
			return jobs.Put(draft, job.ID, job)
		case *request.Total != job.Items:
			return item.Invalidf("Table %s should have %d items, but its parts hold %d", job.Target.Name, *request.Total, job.Items)
		}
		return errors.Join(markFilled(draft, job), enqueue(draft, job))
	})
	return err
}

// awaiting returns the job that a part belongs to, or nil if it has had that part.
func awaiting(state *catalog.State, request LoadRequest) (*Job, error) {
	job, err := getJob(state, request.Job)
	switch {
	case err != nil || job == nil && request.Total != nil:
		return nil, err
	case job == nil || job.Kind != Load || job.Parts < request.Parts:
		return nil, op.Errorf(op.NotFound, "No restore is waiting for this part")
	case job.Filled || job.Parts > request.Parts:
		return nil, nil
	}
	return job, nil
}

func (s *Service) loadItems(ctx context.Context, job *Job, part []byte) (Count, error) {
	table, err := s.filling(job.Table) // which has no global index yet to refuse an older item
	if err != nil {
		return Count{}, err
	}
	return s.fill(ctx, job, func(_ context.Context, put func(item.Item) error) error {
		err := itemfile.Read(bytes.NewReader(part), itemfile.Options{Table: table, Format: itemfile.DynamoDB}, func(row itemfile.Row) error {
			if row.Err != nil {
				return &itemfile.LineError{Line: row.Line, Err: row.Err}
			}
			return put(row.Item)
		})
		if err != nil {
			return item.Invalidf("A part of table %s cannot be read: %v", table.Name, err)
		}
		return nil
	})
}
