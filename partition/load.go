package partition

import (
	"bytes"
	"cmp"
	"math"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/millrace-db/millrace/internal/schema"
)

const (
	sampleEvery = 16
	keptSamples = 128
	// loadMemory is the time constant of a rate, and half the life of a sample.
	loadMemory = 5 * time.Second
	// A peak is remembered this many times longer.
	peakMemory = 60
	// A key is hot if it has this many of the samples, which an even load all but never gives it.
	leastHotSamples = 5
	mostHotKeys     = 5
	// leastSide is the share of the load, or of the bytes, that a split must leave on each side.
	leastSide = 0.1
)

// Load is what a replica has been asked lately.
type Load struct {
	Rate   float64      // of items and pages a second
	Peak   float64      // the highest rate, fading over minutes
	Edges  []schema.Key // the boundaries around a key that has most of the load
	Hot    []HotKey     // hottest first
	Middle schema.Key   // the boundary that divides the load most evenly; nil if none does
}

// HotKey is a partition key that takes a noticeable share of its partition's load.
type HotKey struct {
	Table string
	Key   string
	Rate  float64
}

// load measures the requests that a replica serves, from a random sample of them.
type load struct {
	sizer sizer

	mu      sync.Mutex
	samples []sample // a ring
	taken   int
	weight  float64 // of the requests so far, each fading with age
	peak    float64
	first   time.Time
	latest  time.Time
}

type sample struct {
	table schema.ID
	key   schema.Key
	at    time.Time
}

func (l *load) record(table schema.ID, key schema.Key) {
	if rand.Uint32()%sampleEvery == 0 {
		l.sample(table, key, time.Now())
	}
}

func (l *load) sample(table schema.ID, key schema.Key, now time.Time) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.taken == 0 {
		l.first, l.latest = now, now
	}
	if l.taken < keptSamples {
		l.samples = append(l.samples, sample{})
	}
	s := &l.samples[l.taken%keptSamples]
	s.table, s.key, s.at = table, append(s.key[:0], key...), now
	l.weight = l.weight*fade(now.Sub(l.latest)) + sampleEvery
	l.peak = max(l.peak*fade(now.Sub(l.latest)/peakMemory), l.weight/loadMemory.Seconds())
	l.taken, l.latest = l.taken+1, now
}

func fade(age time.Duration) float64 { return math.Exp(-age.Seconds() / loadMemory.Seconds()) }

// demand is the samples of one partition key.
type demand struct {
	table     *schema.Table
	placement schema.Key
	samples   int
}

func (l *load) summary(tables map[schema.ID]*schema.Table, now time.Time) Load {
	l.mu.Lock()
	// A young replica has had less time to gather weight.
	watched := loadMemory.Seconds() * (1 - fade(max(now.Sub(l.first), time.Second)))
	rate := l.weight * fade(now.Sub(l.latest)) / watched
	summary := Load{Peak: l.peak * fade(now.Sub(l.latest)/peakMemory)}
	var demands []demand
	total := 0
	for _, s := range l.samples {
		if table := tables[s.table]; table != nil && now.Sub(s.at) < 2*loadMemory {
			total++
			if placement, _ := table.Placement(s.key); placement != nil {
				demands = append(demands, demand{table, slices.Clone(placement), 1})
			}
		}
	}
	l.mu.Unlock()
	if total == 0 {
		return summary
	}
	demands = byKey(demands)
	summary.Rate, summary.Middle = rate, evenest(demands, total)
	slices.SortStableFunc(demands, func(a, b demand) int { return b.samples - a.samples })
	for _, d := range demands[:min(len(demands), mostHotKeys)] {
		if d.samples >= leastHotSamples {
			_, value := d.table.Placement(d.placement)
			summary.Hot = append(summary.Hot, HotKey{d.table.Name, schema.FormatKeyValue(value), rate * float64(d.samples) / float64(total)})
		}
		if d.samples >= leastHotSamples && d.samples > total/2 {
			summary.Edges = d.placement.Edges()
		}
	}
	return summary
}

// byKey sums the demands for each key, in key order.
func byKey(demands []demand) (sums []demand) {
	compare := func(a, b demand) int {
		return cmp.Or(bytes.Compare(a.placement, b.placement), cmp.Compare(a.table.ID, b.table.ID))
	}
	slices.SortFunc(demands, compare)
	for _, d := range demands {
		if last := len(sums) - 1; last >= 0 && compare(sums[last], d) == 0 {
			sums[last].samples++
		} else {
			sums = append(sums, d)
		}
	}
	return sums
}

// evenest returns the boundary with the most samples on its lighter side. Around a hot key that is
// one of its edges, so two splits isolate it.
func evenest(demands []demand, total int) (middle schema.Key) {
	all, below, best := 0, 0, int(leastSide*float64(total))
	for _, d := range demands {
		all += d.samples
	}
	var previous schema.Key
	for _, d := range demands {
		at := d.placement.Boundary()
		if lighter := min(below, all-below); lighter > best && !bytes.Equal(at, previous) {
			middle, best = at, lighter
		}
		below, previous = below+d.samples, at
	}
	return middle
}
