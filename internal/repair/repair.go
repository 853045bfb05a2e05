// Package repair mends the directory of one stopped service, and the log behind it, each from the other.
//
// Invariants:
//  1. A store's rows are never changed or deleted: it is only renamed.
//  2. A log is emptied only with consent, and only after a snapshot that stands for it has been read back,
//     and only if nothing has been appended to it meanwhile. That last look is no fence: a writer that
//     appends in the instant after it loses that write, so writers must stay stopped.
//  3. Whatever may cost an acknowledged write is named first, and needs a consent of its own.
//  4. It can be interrupted and run again.
package repair

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"

	"github.com/cockroachdb/pebble/v2"

	"github.com/millrace-db/millrace/internal/catalog"
	"github.com/millrace-db/millrace/internal/cluster"
	"github.com/millrace-db/millrace/internal/placement"
	"github.com/millrace-db/millrace/internal/store"
	"github.com/millrace-db/millrace/internal/verify"
	"github.com/millrace-db/millrace/log"
)

const (
	cacheBytes    = 128 << 20
	memTableBytes = 16 << 20
)

// Cost is what a repair takes away. Consent to one covers those below it.
type Cost int

// The costs.
const (
	Nothing Cost = iota
	History      // old versions of items, and change records that were still to be relayed
	Writes       // acknowledged ones, perhaps
)

// NeedsConsent stops a repair before a step that costs more than was allowed.
type NeedsConsent struct{ Cost Cost }

func (NeedsConsent) Error() string { return "the repair would discard something" }

// Config is what a repair needs.
type Config struct {
	Data string
	Logs *log.Store
	// Exclusive promises that no other process can reach the log.
	Exclusive bool
	Consent   Cost
	// Say reports a line under a heading of one word.
	Say    func(heading, text string)
	Logger *slog.Logger
}

type job struct {
	Config
	cache   *pebble.Cache
	catalog *catalog.Catalog
	stores  map[verify.Subject]*store.DB
	mended  bool
}

// Run repairs what it finds damaged, and reports whether it found anything.
func Run(ctx context.Context, config Config) (mended bool, err error) {
	j := &job{Config: config, cache: pebble.NewCache(cacheBytes), stores: map[verify.Subject]*store.DB{}}
	defer j.cache.Unref()
	if err := j.mendCatalog(ctx); err != nil {
		return false, err
	}
	if j.catalog, err = catalog.Open(ctx, catalog.Config{Logs: j.Logs, Exclusive: j.Exclusive, Logger: j.Logger}); err != nil {
		return false, err
	}
	var following sync.WaitGroup
	defer following.Wait()
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	following.Go(func() { cancel(j.catalog.Run(ctx)) })

	rebuild, err := j.mendPartitions(ctx)
	for _, db := range j.stores {
		err = errors.Join(err, db.Close())
	}
	for _, kind := range rebuild {
		if err == nil {
			err = j.setAside(kind)
		}
	}
	return j.mended, err
}

// mendPartitions makes every log and snapshot whole, and returns the stores that must then be rebuilt.
func (j *job) mendPartitions(ctx context.Context) (rebuild []verify.Subject, err error) {
	if err := j.reattach(ctx); err != nil {
		return nil, err
	}
	if err := j.finishRestarts(ctx); err != nil {
		return nil, err
	}
	tallies, err := j.countStores(ctx)
	if err != nil {
		return nil, err
	}
	report, err := verify.Compare(ctx, j.catalog, tallies)
	if err != nil {
		return nil, err
	}
	for _, finding := range report.Damage {
		j.Say("DAMAGED", finding.Text)
	}
	p, err := newPlan(report, tallies)
	if err != nil {
		return nil, err
	}
	for _, tally := range tallies {
		if j.condemned(tally.Store) {
			p.setAside(tally.Store)
		}
	}
	if err := j.agree(p.costs); err != nil {
		return nil, err
	}
	if len(p.rebuilds)+len(p.burials) > 0 {
		if err := j.requireNoWriter(ctx); err != nil {
			return nil, err
		}
		for _, kind := range p.stores {
			if err := j.condemn(kind); err != nil {
				return nil, err
			}
		}
		if err := j.carryOut(ctx, p); err != nil {
			return nil, err
		}
	}
	return p.stores, nil
}

func (j *job) reattach(ctx context.Context) error {
	for _, p := range j.catalog.Get().Partitions {
		var names []string
		if p.Phase == catalog.Active || p.Phase == catalog.Closed && p.Trimmed != p.End {
			names = append(names, p.ID.LogName())
		}
		if p.Snapshot != nil {
			names = append(names, p.Snapshot.Log)
		}
		for _, name := range names {
			if err := j.reattachLog(ctx, name); err != nil {
				return err
			}
		}
	}
	return nil
}

func (j *job) reattachLog(ctx context.Context, name string) error {
	found, err := j.Logs.Open(name).Reattach(ctx)
	if found {
		j.did("JetStream had lost track of the log %s, and has it again.", name)
	}
	return err
}

// price is one consequence of a repair.
type price struct {
	Cost
	text string
}

// agree names each consequence, and fails unless all have been consented to.
func (j *job) agree(prices []price) error {
	var highest Cost
	for _, p := range prices {
		j.Say(map[Cost]string{History: "DISCARDS", Writes: "LOST"}[p.Cost], p.text)
		highest = max(highest, p.Cost)
	}
	if highest > j.Consent {
		return NeedsConsent{highest}
	}
	return nil
}

func (j *job) requireNoWriter(ctx context.Context) error {
	return j.requireStopped(ctx, "writer", func(m placement.Member) bool { return m.Role.Does(placement.Writer) })
}

func (j *job) requireStopped(ctx context.Context, kind string, matters func(placement.Member) bool) error {
	if j.Exclusive {
		return nil
	}
	alive, err := cluster.Overhear(ctx, j.Logs.JetStream.Conn())
	var running []string
	for _, m := range alive {
		if matters(m) {
			running = append(running, fmt.Sprintf("%s at %s", m.ID, m.URL))
		}
	}
	if slices.Sort(running); len(running) > 0 {
		return fmt.Errorf("this repair changes the log, so every %s must be stopped first: %s", kind, strings.Join(running, ", "))
	}
	return err
}

func (j *job) did(format string, args ...any) {
	j.mended = true
	j.Say("REPAIRED", fmt.Sprintf(format, args...))
}
