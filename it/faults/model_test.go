package faults_test

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/anishathalye/porcupine"
	"github.com/stretchr/testify/require"
)

// width is the number of registers in a group. A transaction stays within one, so groups are checked apart.
const width = 3

// value is what a register holds. No two writes set the same one, but for absent.
type value int64

const (
	unspecified value = 0
	absent      value = -1
)

type values [width]value

// step is one request and its answer. Every kind of request is a case of it.
type step struct {
	group   int
	expects values // its condition
	sets    values
	saw     values // what the answer says that the registers held
	outcome outcome
	via     string
}

type outcome string

const (
	succeeded outcome = "ok"
	refused   outcome = "condition failed"
	lost      outcome = "no answer" // it may take effect at any later time, or never
	theEnd    outcome = "end"       // follows all answers; the lost steps that never happened follow it
)

type state struct {
	held  values
	ended bool
}

// model is a group of registers with atomic steps. A history that fits it is strictly serializable.
var model = porcupine.Model{
	Init: func() any { return state{held: values{absent, absent, absent}} },
	Step: func(before, input, _ any) (bool, any) {
		now, s := before.(state), input.(step)
		switch {
		case now.ended, s.outcome == theEnd:
			return true, state{ended: true}
		case !now.held.fit(s.saw):
			return false, now
		case s.outcome == refused:
			return !now.held.fit(s.expects), now
		}
		return now.held.fit(s.expects), state{held: now.held.with(s.sets)}
	},
	DescribeOperation: func(input, _ any) string { return input.(step).String() },
}

func (v values) fit(pattern values) bool { return v.with(pattern) == v }

func (v values) with(changes values) values {
	for i, change := range changes {
		if change != unspecified {
			v[i] = change
		}
	}
	return v
}

func (s step) String() string {
	return fmt.Sprintf("%s: expects %v sets %v: %s, saw %v", s.via, s.expects, s.sets, s.outcome, s.saw)
}

// complete prepares a group's history for the checker. It leaves out lost steps that set only values which no one saw:
// every answered write reports what it replaced, so they explain nothing, and each would double the search.
func complete(history []porcupine.Operation) (kept []porcupine.Operation) {
	seen, last := map[value]bool{}, int64(0)
	for _, operation := range history {
		s := operation.Input.(step)
		for _, v := range slices.Concat(s.saw[:], s.expects[:]) {
			seen[v] = v != unspecified
		}
		last = max(last, operation.Return)
	}
	for _, operation := range history {
		if s := operation.Input.(step); s.outcome == lost {
			if !slices.ContainsFunc(s.sets[:], func(v value) bool { return seen[v] }) {
				continue
			}
			operation.Return = math.MaxInt64
		}
		kept = append(kept, operation)
	}
	return append(kept, porcupine.Operation{Input: step{outcome: theEnd}, Call: last + 1, Return: last + 2})
}

// explain lists the answered steps around the first that the longest valid order leaves out.
func explain(history []porcupine.Operation, info porcupine.LinearizationInfo, clock func(int64) string) string {
	longest := slices.MaxFunc(append(info.PartialLinearizations()[0], nil), func(a, b []int) int { return len(a) - len(b) })
	left := maps.Collect(slices.All(history))
	for _, i := range longest {
		delete(left, i)
	}
	stuck := slices.MinFunc(slices.Collect(maps.Values(left)), func(a, b porcupine.Operation) int { return int(a.Return - b.Return) })
	var text strings.Builder
	for _, i := range longest[max(0, len(longest)-12):] {
		fmt.Fprintf(&text, "  %s %v\n", clock(history[i].Call), history[i].Input)
	}
	fmt.Fprintf(&text, "cannot be followed by\n  %s to %s %v", clock(stuck.Call), clock(stuck.Return), stuck.Input)
	return text.String()
}

func TestModel(t *testing.T) {
	put := func(o outcome, sets values) step { return step{sets: sets, outcome: o} }
	get := func(saw values) step { return step{saw: saw, outcome: succeeded} }
	for name, c := range map[string]struct {
		valid bool
		steps []step
	}{
		"a lost write never happens": {true, []step{put(lost, values{1}), get(values{absent})}},
		"a lost write happens late":  {true, []step{put(lost, values{1}), get(values{absent}), get(values{1})}},
		"a lost write is undone":     {false, []step{put(lost, values{1}), get(values{1}), get(values{absent})}},
		"a read is stale":            {false, []step{put(succeeded, values{1}), put(succeeded, values{2}), get(values{1})}},
		"a transaction is torn":      {false, []step{put(lost, values{1, 2}), get(values{1}), get(values{1: absent})}},
		"a false condition passes":   {false, []step{{expects: values{1}, sets: values{2}, outcome: succeeded}}},
		"a true condition fails":     {false, []step{{expects: values{absent}, sets: values{2}, outcome: refused}}},
	} {
		var history []porcupine.Operation
		for i, s := range c.steps {
			history = append(history, porcupine.Operation{Input: s, Call: int64(2 * i), Return: int64(2*i + 1)})
		}
		require.Equal(t, c.valid, porcupine.CheckOperations(model, complete(history)), name)
	}
}
