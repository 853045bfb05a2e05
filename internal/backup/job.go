// Package backup copies tables as of one moment, and makes tables from such copies: backups kept in
// JetStream, point-in-time restores, exports to and imports from a bucket, and whole-database archives.
// It also takes the batches of `millrace import`. All these write by the ordinary path of a put.
//
// Invariants:
//  1. Every copy is a read of the past (package history), so it is consistent and stops no write.
//  2. A table takes no request until all its rows are written and all its indexes built.
//  3. A job is a record in the catalog, and outlives the service that runs it. Another starts it
//     over in a new attempt. Only the latest attempt can change the record, and each writes to a
//     table ID or a log of its own, so one that was only paused harms nothing.
//  4. A job that fails leaves no table and no log behind.
package backup

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"maps"
	"math/rand/v2"
	"slices"
	"time"

	"gocloud.dev/blob"

	"github.com/millrace-db/millrace/internal/catalog"
	"github.com/millrace-db/millrace/internal/cluster"
	"github.com/millrace-db/millrace/internal/history"
	"github.com/millrace-db/millrace/internal/op"
	"github.com/millrace-db/millrace/internal/schema"
)

// formatVersion covers jobs, tasks, pins and the frames of a backup's log.
const formatVersion = 1

// Kind is what a job does.
type Kind string

// The kinds of job.
const (
	Backup  Kind = "backup"  // a table to a log
	Restore Kind = "restore" // a backup, or a table's past, to a new table
	Export  Kind = "export"  // a table to a bucket
	Import  Kind = "import"  // a bucket to a new table
	Load    Kind = "load"    // parts of an archive, which a client sends, to a new table
)

// State is how far a job has come.
type State string

// The states.
const (
	Running State = "running"
	Done    State = "done"
	Failed  State = "failed"
	Deleted State = "deleted" // a backup whose log is about to go
)

// Job is a piece of long work, and afterwards the record of it.
type Job struct {
	Format         int
	ID             string // sorts by age
	Kind           Kind
	State          State
	Attempt        int
	Started, Ended time.Time `json:",omitzero"`
	Expires        time.Time `json:",omitzero"`
	Failure        *Failure  `json:",omitempty"`

	Source *schema.Table `json:",omitempty"` // as defined when the job began
	At     time.Time     `json:",omitzero"`
	From   string        `json:",omitempty"` // the backup to restore
	Target *schema.Table `json:",omitempty"` // as it is to be in the end
	Table  schema.ID     `json:",omitempty"` // the one being filled
	Filled bool          `json:",omitempty"` // only its indexes are left to do
	Parts  int           `json:",omitempty"` // loaded so far

	Name   string `json:",omitempty"` // of a backup
	System bool   `json:",omitempty"` // the backup was made because its table was deleted
	Files  *Files `json:",omitempty"`
	// Token, if set, makes a repeat of the same Request return this job.
	Token, Request string `json:",omitempty"`

	Count
}

// Count is what a job has copied.
type Count struct {
	Items, Bytes int64 `json:",omitempty"`
	Rejected     int64 `json:",omitempty"`
}

// Failure is why a job cannot succeed however often it is tried.
type Failure struct{ Code, Message string }

func (f *Failure) Error() string { return f.Message }

// task says that a job needs a service, and which has taken it.
type task struct {
	Format int
	Kind   Kind
	Runner catalog.ServiceID `json:",omitempty"`
}

const (
	jobs  catalog.Shelf[Job]  = "jobs"
	tasks catalog.Shelf[task] = "tasks" // apart from the jobs, so that watching them stays cheap
)

// Config is what a Service works with.
type Config struct {
	Self    catalog.ServiceID
	Writer  bool // the service runs the jobs that need no bucket
	Catalog *catalog.Catalog
	Members *cluster.Members
	Router  *cluster.Router
	Past    *history.Reader
	Root    *blob.Bucket // holds the buckets of exports and imports; nil if there is none
	// FileMemory bounds the window of a compressed file that is imported.
	FileMemory uint64
	Logger     *slog.Logger
}

// Service starts, runs and describes jobs.
type Service struct {
	Config
	parts, batches chan struct{} // a token for each that is in memory
}

// NewService returns a service. Run must follow.
func NewService(config Config) *Service {
	return &Service{config, make(chan struct{}, mostParts), make(chan struct{}, mostBatches)}
}

// newID returns an ID of the form that DynamoDB gives backups, exports and imports.
func newID() string { return fmt.Sprintf("%014d-%08x", time.Now().UnixMilli(), rand.Uint32()) }

func getJob(state *catalog.State, id string) (*Job, error) {
	job, err := jobs.Get(state, id)
	if job != nil && job.Format != formatVersion {
		return nil, op.Errorf(op.Damaged, "Job %s has format %d and this Millrace reads %d: run a newer one", id, job.Format, formatVersion)
	}
	return job, err
}

// Find returns a job of the given kind, or nil.
func (s *Service) Find(ctx context.Context, kind Kind, id string) (*Job, error) {
	state, err := s.Catalog.Sync(ctx)
	if err != nil {
		return nil, err
	}
	job, err := getJob(state, id)
	if job == nil || job.Kind != kind || job.State == Deleted {
		return nil, err
	}
	return job, nil
}

// List returns the jobs of a kind, oldest first.
func (s *Service) List(ctx context.Context, kind Kind) ([]*Job, error) {
	state, err := s.Catalog.Sync(ctx)
	if err != nil {
		return nil, err
	}
	return list(state, kind)
}

func list(state *catalog.State, kind Kind) ([]*Job, error) {
	all, err := jobs.All(state)
	maps.DeleteFunc(all, func(_ string, job *Job) bool { return job.Kind != kind || job.State == Deleted })
	return slices.SortedFunc(maps.Values(all), func(a, b *Job) int { return cmp.Compare(a.ID, b.ID) }), err
}
