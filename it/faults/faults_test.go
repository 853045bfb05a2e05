package faults_test

import (
	"flag"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/millrace-db/millrace/it/harness"
)

var seed = flag.Uint64("seed", 1, "chooses the faults, their victims and the requests")

// pastLease outlasts a writer's missed heartbeats and then its lease.
const pastLease = 4 * time.Second

// fault strikes one process of its kind, or none if it has no kind, and returns what ends it.
// That reports false if the fault turned out not to happen.
type fault struct {
	name   string
	among  func(*world) []*harness.Process
	strike func(w *world, victim *harness.Process) (heal func() bool)
}

func writers(w *world) []*harness.Process  { return w.Writers }
func indexers(w *world) []*harness.Process { return w.Indexers }
func readers(w *world) []*harness.Process  { return w.Readers }
func services(w *world) []*harness.Process { return w.Services() }
func logNodes(w *world) []*harness.Process { return w.Logs }

var (
	killWriter  = fault{"kill writer", writers, kill}
	killIndexer = fault{"kill indexer", indexers, kill}
	killReader  = fault{"kill reader", readers, kill}
	killLogNode = fault{"kill log node", logNodes, kill}
	bounce      = fault{"kill and restart at once", services, func(_ *world, p *harness.Process) func() bool {
		p.Kill()
		p.Start()
		return always()
	}}
	loseQuorum = fault{"kill two or three log nodes", logNodes, func(w *world, p *harness.Process) func() bool {
		restarts := []func(){p.Start}
		p.Kill()
		for more := 1 + w.random.IntN(2); more > 0; more-- {
			if other := w.choose(w.Logs); other != nil {
				other.Kill()
				restarts = append(restarts, other.Start)
			}
		}
		return always(restarts...)
	}}

	wipeWriter  = fault{"wipe writer", writers, wipe}
	wipeIndexer = fault{"wipe indexer", indexers, wipe}
	wipeReader  = fault{"wipe reader", readers, wipe}

	pauseWriter  = fault{"pause writer", writers, pause}
	pauseService = fault{"pause service", services, pause}
	pauseLogNode = fault{"pause log node", logNodes, pause}

	cutWriter     = fault{"cut writer from log", writers, cut(logPlane, true)}
	oneWayToLog   = fault{"one-way link to log", services, cut(logPlane, false)}
	cutPeers      = fault{"cut from peers", services, cut(peerPlane, true)}
	oneWayToPeers = fault{"one-way link to peers", services, cut(peerPlane, false)}
	cutLogNode    = fault{"cut log node from the others", logNodes, cut(routePlane, true)}
	oneWayRoutes  = fault{"one-way links of log node", logNodes, cut(routePlane, false)}
	resetLinks    = fault{"reset connections", (*world).processes, func(w *world, p *harness.Process) func() bool {
		w.network.reset(p.Name)
		return always()
	}}
	depose = fault{"depose writer with a fresh lease", writers, deposeWriter}
)

// deposeWriter has the others take a working writer for dead, and cuts it off just before it would hear of that.
// While its lease lasts, it is asked for whatever its successor has written. No other fault needs the successor's wait.
func deposeWriter(w *world, victim *harness.Process) func() bool {
	const nearlyDead = 1800 * time.Millisecond
	hear := w.network.cause(trouble{plane: logPlane, process: victim.Name, losesHeartbeats: true})
	time.Sleep(nearlyDead)
	deposed := make(chan struct{})
	mend := w.network.cause(trouble{plane: logPlane, process: victim.Name, cutIn: true, cutOut: true, trigger: deposed})
	select {
	case <-deposed:
		successor := w.Writers[1-slices.Index(w.Writers, victim)]
		w.registers.chase(w.t.Context(), w.client(successor), w.client(victim))
	case <-time.After(pastLease): // it owns nothing, or the log is down
	}
	return always(hear, mend)
}

func kill(_ *world, p *harness.Process) func() bool {
	p.Kill()
	return always(p.Start)
}

func wipe(w *world, p *harness.Process) func() bool {
	p.Kill()
	require.NoError(w.t, os.RemoveAll(p.Dir))
	return always(p.Start)
}

func pause(_ *world, p *harness.Process) func() bool {
	p.Pause()
	return always(p.Resume)
}

func cut(on plane, bothWays bool) func(*world, *harness.Process) func() bool {
	return func(w *world, p *harness.Process) func() bool {
		inward := w.random.IntN(2) == 0
		return always(w.network.cause(trouble{plane: on, process: p.Name, cutIn: bothWays || inward, cutOut: bothWays || !inward}))
	}
}

func always(steps ...func()) func() bool {
	return func() bool {
		for _, step := range steps {
			step()
		}
		return true
	}
}

// burst causes some faults in quick succession, lets them last, heals them, and waits for the cluster to recover.
// It returns how many happened.
func (w *world) burst(last time.Duration, faults ...fault) (happened int) {
	w.t.Helper()
	w.victims = nil
	heals := make([]func() bool, len(faults))
	for i, f := range faults {
		var victim *harness.Process
		if f.among == nil {
			w.logf("%s", f.name)
		} else if victim = w.choose(f.among(w)); victim != nil {
			w.logf("%s: %s", f.name, victim.Name)
		} else {
			continue
		}
		heals[i] = f.strike(w, victim)
		time.Sleep(time.Duration(w.random.Int64N(int64(150 * time.Millisecond))))
	}
	time.Sleep(last)
	w.logf("heal")
	// Processes and links come back first, since the other faults are requests that need them.
	for _, hasVictim := range []bool{true, false} {
		for i, f := range faults {
			if heals[i] != nil && (f.among != nil) == hasVictim && heals[i]() {
				w.counts[f.name]++
				happened++
			}
		}
	}
	w.recover()
	w.logf("recovered from %d faults", happened)
	return happened
}

// choose returns a process that has been spared in this burst, if there is one.
func (w *world) choose(among []*harness.Process) *harness.Process {
	spared := slices.DeleteFunc(slices.Clone(among), func(p *harness.Process) bool { return slices.Contains(w.victims, p) })
	if len(spared) == 0 {
		return nil
	}
	w.victims = append(w.victims, harness.AnyOf(w.random, spared))
	return w.victims[len(w.victims)-1]
}

// With one log node, a successor takes over and writes well within its predecessor's lease.
func TestDeposedWriters(t *testing.T) {
	t.Parallel()
	w := newWorld(t, *seed, 1)
	for range 3 {
		harness.Eventually(t, w.bothWritersOwn)
		w.burst(0, depose)
	}
	w.verify()
}

// A fault of each family. The soak has them all, in any company.
func TestShortRun(t *testing.T) {
	t.Parallel()
	w := newWorld(t, *seed, 3)
	w.burst(pastLease, changeIndex, move, pauseWriter, wipeIndexer)
	w.burst(time.Second, split, wipeWriter, oneWayToPeers)
	w.burst(time.Second, merge, killLogNode, killReader)
	w.verify()
}
