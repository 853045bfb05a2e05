//go:build soak

package faults_test

import (
	"flag"
	"fmt"
	"testing"
	"time"
)

var (
	soakFaults  = flag.Int("faults", 500, "how many faults the soak causes")
	roundFaults = flag.Int("round", 40, "how many of them strike one cluster before it is verified")
)

// Faults that are listed twice come twice as often.
var allFaults = []fault{
	killWriter, killIndexer, killReader, killLogNode, bounce, bounce, loseQuorum,
	wipeWriter, wipeIndexer, wipeReader,
	pauseWriter, pauseService, pauseLogNode,
	cutWriter, oneWayToLog, oneWayToLog, cutPeers, oneWayToPeers, cutLogNode, oneWayRoutes, resetLinks, resetLinks, depose,
	changeIndex, changeTable, trim, split, split, merge, merge, move, reshapeIndex,
}

// Each round has a cluster and a seed of its own, so that it fails alone and can be run again alone.
func TestSoak(t *testing.T) {
	caused, verified := 0, 0
	for round := *seed; caused < *soakFaults; round++ {
		before := caused
		if t.Run(fmt.Sprint("seed=", round), func(t *testing.T) {
			w := newWorld(t, round, 3)
			for deck := []fault(nil); caused < min(before+*roundFaults, *soakFaults); {
				if len(deck) == 0 {
					for _, i := range w.random.Perm(len(allFaults)) {
						deck = append(deck, allFaults[i])
					}
				}
				size := min(len(deck), 2+w.random.IntN(4))
				caused += w.burst(pastLease/4+time.Duration(w.random.Int64N(int64(pastLease))), deck[:size]...)
				deck = deck[size:]
			}
			w.verify()
		}) {
			verified += caused - before
		}
		if t.Logf("%d faults, %d of them in rounds that passed", caused, verified); caused == before {
			t.Fatal("the round ended before its first fault")
		}
	}
}
