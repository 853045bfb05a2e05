// Package catalog holds the tables, the partition map and who serves what. It is one more log,
// written by compare-and-append and followed by every process.
//
// Invariants:
//  1. Every process sees the same states in the same order, and never goes back to an earlier one.
//  2. A change takes effect only if it was made to the latest state.
//  3. A process may be behind without knowing. Sync is the only proof that it is not.
//  4. The log begins with a checkpoint.
package catalog

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/millrace-db/millrace/internal/op"
	"github.com/millrace-db/millrace/internal/schema"
	"github.com/millrace-db/millrace/internal/watch"
	"github.com/millrace-db/millrace/log"
)

// LogName names the catalog's log.
const LogName = "catalog"

const (
	// checkpointEvery bounds the frames that a starting process replays.
	checkpointEvery = 256
	// patience outlasts an election among the log's nodes.
	patience = 12 * time.Second
)

// Config says where the catalog is, and what to put in a new one.
type Config struct {
	Logs       *log.Store
	Partitions int
	// Exclusive promises that no other process can reach the log, so this one is always current.
	Exclusive bool
	Logger    *slog.Logger
}

// Catalog is one process's view of the catalog.
type Catalog struct {
	Config
	// Value holds the latest state that this process has seen.
	*watch.Value[*State]

	log     *log.Log
	tail    *log.Tail
	reached *watch.Value[position]
	syncs   *watch.Rounds[*State]
	writing sync.Mutex
}

// position is how far the catalog's log has been applied. Unlike the state, it moves with empty frames.
type position struct {
	head       log.Head
	state      *State
	checkpoint uint64 // the sequence number just before the latest checkpoint
}

// Open reads the catalog, and creates it if the log is new. Run must follow.
func Open(ctx context.Context, config Config) (*Catalog, error) {
	c := &Catalog{
		Config:  config,
		Value:   watch.NewValue(NewState()),
		log:     config.Logs.Open(LogName),
		reached: watch.NewValue(position{state: NewState()}),
	}
	c.syncs = watch.NewRounds(func() (*State, error) {
		return c.Update(context.Background(), func(*State) error { return nil })
	})
	if err := c.createIfNew(ctx); err != nil {
		return nil, err
	}
	if err := c.load(ctx); err != nil {
		return nil, err
	}
	if c.Get().ID == "" {
		return nil, fmt.Errorf("%w: the catalog has no checkpoint", log.ErrDamaged)
	}
	return c, nil
}

func (c *Catalog) createIfNew(ctx context.Context) error {
	// Asked first, because a rival that is starting too creates them after the catalog.
	hasPartitions, err := c.Logs.Any(ctx, "partition")
	if err != nil || hasPartitions {
		return err
	}
	if err := c.log.Create(ctx); err != nil {
		return err
	}
	if extent, err := c.log.Extent(ctx); err != nil || extent.Last > 0 {
		return err
	}
	state := NewState()
	state.Version = 1
	state.Database = Database{ID: rand.Text(), Secret: rand.Text(), NextID: schema.FirstUserID, NextPartition: 1}
	for i := range c.Partitions {
		state.Plan(schema.Segment(i, c.Partitions))
	}
	if _, err := c.append(ctx, log.Head{}, checkpoint(state)); !errors.Is(err, log.ErrFenced) {
		return err
	}
	return nil
}

// load reads the log from wherever it begins.
func (c *Catalog) load(ctx context.Context) error {
	start, err := c.log.Start(ctx)
	if err != nil {
		return err
	}
	c.tail = c.log.Tail(start)
	if err = c.tail.CatchUp(ctx, c.apply); err != nil {
		c.tail.Close()
	}
	return err
}

// Run follows the catalog until the context ends or the log turns out damaged.
func (c *Catalog) Run(ctx context.Context) error {
	defer func() { c.tail.Close() }()
	var creating sync.WaitGroup
	defer creating.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	creating.Go(func() { c.Logs.CreateWitness(ctx, c.Logger) })
	for {
		frame, err := c.tail.Next(ctx)
		if errors.Is(err, log.ErrTrimmed) {
			c.tail.Close()
			err = watch.Retry(ctx, c.Logger, "reload the catalog", func() error { return c.load(ctx) })
		} else if err == nil {
			err = c.apply(frame)
		}
		if err != nil {
			return fmt.Errorf("follow the catalog: %w", err)
		}
	}
}

func (c *Catalog) apply(frame log.Frame) error {
	at := c.reached.Get()
	if frame.Seq <= at.head.Seq {
		return nil
	}
	if len(frame.Body) > 0 {
		d, err := parseDelta(frame.Body)
		if err != nil {
			return err
		}
		if d.Whole {
			at.checkpoint = frame.Previous
		} else if d.Version != at.state.Version+1 {
			return fmt.Errorf("%w: catalog version %d follows %d", log.ErrDamaged, d.Version, at.state.Version)
		}
		if d.Version > at.state.Version {
			at.state = d.applyTo(at.state)
			c.Set(at.state)
		}
	}
	at.head = frame.Head
	c.reached.Set(at)
	return nil
}

// Sync returns a state that holds every change made before the call.
func (c *Catalog) Sync(ctx context.Context) (*State, error) {
	if c.Exclusive {
		return c.Get(), nil
	}
	return c.syncs.Ask(ctx)
}

// AtLeast waits until this process has seen a version.
func (c *Catalog) AtLeast(ctx context.Context, version uint64) (*State, error) {
	state, ok := c.AwaitFor(ctx, patience, func(s *State) bool { return s.Version >= version })
	if !ok {
		return nil, op.Errorf(op.Unavailable, "This service has not yet seen version %d of the catalog", version)
	}
	return state, nil
}

// Update lets change edit a draft of the latest state, more than once if a rival gets in first, and
// returns the result. If change fails or changes nothing, that too was judged on the latest state.
func (c *Catalog) Update(ctx context.Context, change func(draft *State) error) (*State, error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	c.writing.Lock()
	defer c.writing.Unlock()
	for {
		at := c.reached.Get()
		draft := at.state.Clone()
		draft.Version++
		refusal := change(draft)
		if refusal != nil || !diff(at.state, draft).changes(at.state) {
			if draft = at.state; c.Exclusive {
				return draft, refusal
			}
		}
		head, err := c.record(ctx, at, draft)
		overtaken := errors.Is(err, log.ErrFenced)
		if overtaken {
			head.Seq = at.head.Seq + 1
		} else if err != nil {
			return nil, fmt.Errorf("update the catalog: %w", err)
		}
		at, err = c.reached.Await(ctx, func(p position) bool { return p.head.Seq >= head.Seq })
		if err != nil {
			return nil, fmt.Errorf("update the catalog: %w", err)
		}
		if !overtaken {
			return at.state, refusal
		}
	}
}

// Amend is Update for a change that is usually not needed: it leaves the log alone if the change
// would make no difference to the state that this process has.
func (c *Catalog) Amend(ctx context.Context, change func(draft *State)) error {
	state := c.Get()
	trial := state.Clone()
	if change(trial); !diff(state, trial).changes(state) {
		return nil
	}
	_, err := c.Update(ctx, func(draft *State) error {
		change(draft)
		return nil
	})
	return err
}

// record appends the frame that leads to next: empty if that is the state already there.
func (c *Catalog) record(ctx context.Context, at position, next *State) (log.Head, error) {
	switch {
	case at.head.Seq >= at.checkpoint+checkpointEvery:
		head, err := c.append(ctx, at.head, checkpoint(next))
		if err == nil && at.checkpoint > 0 {
			// The last stretch stays, for followers that are a moment behind.
			if err := c.log.Trim(ctx, log.Head{Seq: at.checkpoint}); err != nil {
				c.Logger.Warn("cannot trim the catalog", "error", err)
			}
		}
		return head, err
	case next == at.state:
		return c.log.Append(ctx, at.head, log.Frame{})
	default:
		return c.append(ctx, at.head, diff(at.state, next))
	}
}

func (c *Catalog) append(ctx context.Context, after log.Head, d delta) (log.Head, error) {
	body, err := json.Marshal(d)
	if err != nil {
		return log.Head{}, err
	}
	return c.log.Append(ctx, after, log.Frame{Body: body})
}
