package harness

import (
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"strings"
	"sync/atomic"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
)

// worker is one goroutine of a Load. Only its atomic fields may be read while it runs.
type worker struct {
	id      int
	table   *Table
	random  *rand.Rand
	version int

	active       [48]*record // Few enough that most writes meet an earlier one.
	records      []*record
	failures     []error
	wrongAnswers []error

	acknowledged atomic.Int64
	longestStall atomic.Int64
	lastFailure  atomic.Value // A string.
}

func (w *worker) run(next func() bool) {
	const pauseAfterFailure = 10 * time.Millisecond
	lastAcknowledged := time.Now()
	for next() {
		slot := w.random.IntN(len(w.active))
		if w.active[slot] == nil {
			w.active[slot] = w.newRecord()
		}
		var err error
		if w.random.IntN(5) == 0 {
			err = w.read(w.active[slot])
		} else if err = w.write(w.active[slot]); err != nil {
			w.active[slot] = nil
		} else {
			w.longestStall.Store(max(w.longestStall.Load(), int64(time.Since(lastAcknowledged))))
			lastAcknowledged = time.Now()
			w.acknowledged.Add(1)
		}
		if err != nil {
			w.failures = append(w.failures, err)
			w.lastFailure.Store(err.Error())
			time.Sleep(pauseAfterFailure)
		}
	}
}

func (w *worker) newRecord() *record {
	n := len(w.records)
	r := &record{key: Item{"pk": S(fmt.Sprintf("w%d-%d", w.id, n/2)), "sk": N(n)}, values: []Item{nil}}
	w.records = append(w.records, r)
	return r
}

func (w *worker) read(r *record) error {
	out, err := w.table.client.GetItem(context.Background(), &dynamodb.GetItemInput{
		TableName: w.table.Name, Key: r.key, ConsistentRead: new(true),
	})
	if err == nil {
		w.expect(r, "consistent read", out.Item)
	}
	return err
}

// write checks the value that it replaces, since it would otherwise cover up the loss of an earlier write.
// That value may be its own, when the SDK has retried.
func (w *worker) write(r *record) error {
	next := w.nextValue(r.key)
	r.values = append(r.values, next)
	old, err := w.send(r.key, next)
	if err == nil {
		w.expect(r, "old value", old)
		r.values = []Item{next}
	}
	return err
}

func (w *worker) nextValue(key Item) Item {
	if w.random.IntN(5) == 0 {
		return nil
	}
	w.version++
	item := maps.Clone(key)
	item["version"] = N(w.version)
	item["payload"] = S(strings.Repeat("x", w.random.IntN(100)))
	if team := w.random.IntN(6); team > 0 {
		item["team"] = S(fmt.Sprint("team-", team))
	}
	return item
}

// send makes next the value of key, by a delete, a put or an update, and returns the old value.
func (w *worker) send(key, next Item) (Item, error) {
	ctx, client, name := context.Background(), w.table.client, w.table.Name
	if next == nil {
		out, err := client.DeleteItem(ctx, &dynamodb.DeleteItemInput{TableName: name, Key: key, ReturnValues: types.ReturnValueAllOld})
		if err != nil {
			return nil, err
		}
		return out.Attributes, nil
	}
	if w.random.IntN(2) == 0 {
		out, err := client.PutItem(ctx, &dynamodb.PutItemInput{TableName: name, Item: next, ReturnValues: types.ReturnValueAllOld})
		if err != nil {
			return nil, err
		}
		return out.Attributes, nil
	}
	update, values := "SET version = :v, payload = :p REMOVE team", Item{":v": next["version"], ":p": next["payload"]}
	if team, ok := next["team"]; ok {
		update, values[":t"] = "SET version = :v, payload = :p, team = :t", team
	}
	out, err := client.UpdateItem(ctx, &dynamodb.UpdateItemInput{
		TableName: name, Key: key, UpdateExpression: &update, ExpressionAttributeValues: values, ReturnValues: types.ReturnValueAllOld,
	})
	if err != nil {
		return nil, err
	}
	return out.Attributes, nil
}

func (w *worker) expect(r *record, source string, got Item) {
	if err := r.check(source, got); err != nil {
		w.wrongAnswers = append(w.wrongAnswers, err)
	}
}
