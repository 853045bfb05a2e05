package faults_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/anishathalye/porcupine"
	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/millrace-db/millrace/it/harness"
)

const groups = 6

// patiences are mixed, so that a client both abandons requests and waits out failovers.
var patiences = []time.Duration{250 * time.Millisecond, time.Second, time.Second, 4 * time.Second}

// registers is a few contended items, and the history of every request made of them.
type registers struct {
	table  *harness.Table
	began  time.Time
	latest atomic.Int64

	mu      sync.Mutex
	history [groups][]porcupine.Operation
	guesses [groups]values // the latest that any answer has shown
}

func newRegisters(client *harness.Client) *registers {
	r := &registers{began: time.Now(), table: client.NewTable("pk:S sk:N",
		harness.GSI("by_shade", "shade:N v:N"), harness.LSI("local", "pk:S v:N"), harness.Stream(harness.NewAndOld))}
	for group := range r.guesses {
		r.guesses[group] = values{absent, absent, absent}
	}
	return r
}

// request makes one request of register i, or of its whole group, and fills in the step.
type request func(r *registers, ctx context.Context, db *harness.Client, s *step, i int) error

var (
	reads  = []request{(*registers).get, (*registers).get, (*registers).get, (*registers).query}
	writes = []request{
		(*registers).put, (*registers).put, (*registers).swap, (*registers).swap, (*registers).touch, (*registers).remove,
		(*registers).transactWrite, (*registers).transactGet,
	}
)

// job makes requests of the given kinds through one service.
func (r *registers) job(via string, db *harness.Client, kinds []request) func(context.Context, *rand.Rand) error {
	return func(ctx context.Context, random *rand.Rand) error {
		ctx, cancel := context.WithTimeout(ctx, harness.AnyOf(random, patiences))
		defer cancel()
		return r.record(ctx, db, harness.AnyOf(random, kinds), step{group: random.IntN(groups), via: via}, random.IntN(width))
	}
}

// chase writes every register through one service, and reads it back at once through another.
func (r *registers) chase(ctx context.Context, writer, reader *harness.Client) {
	var chasers sync.WaitGroup
	for n := range groups * width {
		chasers.Go(func() {
			// The first write may be forwarded to the deposed writer, and hang there.
			for _, patience := range []time.Duration{200 * time.Millisecond, 1500 * time.Millisecond} {
				ctx, cancel := context.WithTimeout(ctx, patience)
				if r.record(ctx, writer, (*registers).put, step{group: n / width, via: "successor"}, n%width) == nil {
					_ = r.record(ctx, reader, (*registers).get, step{group: n / width, via: "deposed writer"}, n%width) // it may refuse
				}
				cancel()
			}
		})
	}
	chasers.Wait()
}

func (r *registers) record(ctx context.Context, db *harness.Client, do request, s step, i int) error {
	call := time.Since(r.began)
	s.outcome = succeeded
	err := do(r, ctx, db, &s, i)
	if failure, ok := errors.AsType[*types.ConditionalCheckFailedException](err); ok {
		s.outcome, s.saw[i], err = refused, valueOf(failure.Item), nil
	} else if err != nil {
		s.outcome = lost
	}
	operation := porcupine.Operation{Input: s, Call: int64(call), Return: int64(time.Since(r.began))}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.history[s.group] = append(r.history[s.group], operation)
	if r.guesses[s.group] = r.guesses[s.group].with(s.saw); s.outcome == succeeded {
		r.guesses[s.group] = r.guesses[s.group].with(s.sets)
	}
	return err
}

func (r *registers) get(ctx context.Context, db *harness.Client, s *step, i int) error {
	out, err := db.GetItem(ctx, &dynamodb.GetItemInput{TableName: r.table.Name, Key: s.key(i), ConsistentRead: new(true)})
	if err == nil {
		s.saw[i] = valueOf(out.Item)
	}
	return err
}

func (r *registers) query(ctx context.Context, db *harness.Client, s *step, i int) error {
	out, err := db.Query(ctx, &dynamodb.QueryInput{
		TableName: r.table.Name, IndexName: new("local"), ConsistentRead: new(true),
		KeyConditionExpression: new("pk = :pk"), ExpressionAttributeValues: harness.Item{":pk": s.key(i)["pk"]},
	})
	if err != nil {
		return err
	} else if len(out.Items) > 1 {
		return harness.Wrongf("a local index holds one item as %s", harness.FormatAll(out.Items))
	}
	s.saw[i] = valueOf(append(out.Items, nil)[0])
	return nil
}

func (r *registers) put(ctx context.Context, db *harness.Client, s *step, i int) error {
	s.sets[i] = r.fresh()
	out, err := db.PutItem(ctx, &dynamodb.PutItemInput{TableName: r.table.Name, Item: s.item(i), ReturnValues: types.ReturnValueAllOld})
	if err == nil {
		s.saw[i] = valueOf(out.Attributes)
	}
	return err
}

func (r *registers) swap(ctx context.Context, db *harness.Client, s *step, i int) error {
	s.expects[i], s.sets[i] = r.guess(s.group)[i], r.fresh()
	return r.putIf(ctx, db, s, i, s.item(i))
}

// touch is a write that changes nothing, and so is answered without the log.
func (r *registers) touch(ctx context.Context, db *harness.Client, s *step, i int) error {
	if s.expects[i] = r.guess(s.group)[i]; s.expects[i] == absent {
		return r.swap(ctx, db, s, i)
	}
	return r.putIf(ctx, db, s, i, step{group: s.group, sets: s.expects}.item(i))
}

func (r *registers) putIf(ctx context.Context, db *harness.Client, s *step, i int, item harness.Item) error {
	condition, operands := s.condition(i)
	_, err := db.PutItem(ctx, &dynamodb.PutItemInput{
		TableName: r.table.Name, Item: item,
		ConditionExpression: condition, ExpressionAttributeValues: operands, ReturnValuesOnConditionCheckFailure: allOld,
	})
	return err
}

func (r *registers) remove(ctx context.Context, db *harness.Client, s *step, i int) error {
	s.expects[i], s.sets[i] = r.guess(s.group)[i], absent
	condition, operands := s.condition(i)
	_, err := db.DeleteItem(ctx, &dynamodb.DeleteItemInput{
		TableName: r.table.Name, Key: s.key(i),
		ConditionExpression: condition, ExpressionAttributeValues: operands, ReturnValuesOnConditionCheckFailure: allOld,
	})
	return err
}

// transactWrite checks register i, and swaps the others.
func (r *registers) transactWrite(ctx context.Context, db *harness.Client, s *step, checked int) error {
	s.expects = r.guess(s.group)
	items := make([]types.TransactWriteItem, width)
	for i := range items {
		condition, operands := s.condition(i)
		if i == checked {
			items[i].ConditionCheck = &types.ConditionCheck{
				TableName: r.table.Name, Key: s.key(i),
				ConditionExpression: condition, ExpressionAttributeValues: operands, ReturnValuesOnConditionCheckFailure: allOld,
			}
			continue
		}
		s.sets[i] = r.fresh()
		items[i].Put = &types.Put{
			TableName: r.table.Name, Item: s.item(i),
			ConditionExpression: condition, ExpressionAttributeValues: operands, ReturnValuesOnConditionCheckFailure: allOld,
		}
	}
	_, err := db.TransactWriteItems(ctx, &dynamodb.TransactWriteItemsInput{TransactItems: items})
	if cancellation, ok := errors.AsType[*types.TransactionCanceledException](err); ok {
		s.sets = values{} // whoever sees them has seen an aborted write
		// Each reason is true at a moment of its own, so only one is kept.
		for i, reason := range cancellation.CancellationReasons {
			if aws.ToString(reason.Code) == "ConditionalCheckFailed" {
				s.outcome, s.saw[i] = refused, valueOf(reason.Item)
				return nil
			}
		}
	}
	return err
}

func (r *registers) transactGet(ctx context.Context, db *harness.Client, s *step, first int) error {
	gets := make([]types.TransactGetItem, width)
	for n := range gets {
		gets[n].Get = &types.Get{TableName: r.table.Name, Key: s.key((first + n) % width)}
	}
	out, err := db.TransactGetItems(ctx, &dynamodb.TransactGetItemsInput{TransactItems: gets})
	if err != nil {
		return err
	}
	for n, response := range out.Responses {
		s.saw[(first+n)%width] = valueOf(response.Item)
	}
	return nil
}

// readAll adds the last values to the history.
func (r *registers) readAll(t *testing.T, db *harness.Client) {
	for group := range groups {
		harness.Eventually(t, func() error {
			return r.record(t.Context(), db, (*registers).transactGet, step{group: group, via: "last read"}, 0)
		})
	}
}

// check requires the history to be linearizable.
func (r *registers) check(t *testing.T) {
	steps := 0
	r.mu.Lock()
	defer r.mu.Unlock()
	for group, history := range r.history {
		history = complete(history)
		steps += len(history)
		result, info := porcupine.CheckOperationsVerbose(model, history, harness.Patience)
		if result == porcupine.Ok {
			continue
		}
		clock := func(at int64) string { return r.began.Add(time.Duration(at)).Format(timeOfDay) }
		t.Errorf("the history of group %d is %s:\n%s", group, result, explain(history, info, clock))
		if err := porcupine.VisualizePath(model, info, filepath.Join(t.ArtifactDir(), fmt.Sprint("group-", group, ".html"))); err != nil {
			t.Error(err)
		}
	}
	t.Logf("checked a history of %d steps", steps)
}

func (r *registers) fresh() value { return value(r.latest.Add(1)) }

func (r *registers) guess(group int) values {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.guesses[group]
}

const allOld = types.ReturnValuesOnConditionCheckFailureAllOld

func (s step) key(i int) harness.Item {
	return harness.Item{"pk": harness.S(fmt.Sprint(s.group, "-", i)), "sk": harness.N(0)}
}

func (s step) item(i int) harness.Item {
	item, v := s.key(i), int64(s.sets[i])
	item["v"], item["shade"] = harness.N(v), harness.N(v%7)
	return item
}

func (s step) condition(i int) (*string, harness.Item) {
	if s.expects[i] == absent {
		return new("attribute_not_exists(v)"), nil
	}
	return new("v = :v"), harness.Item{":v": harness.N(int64(s.expects[i]))}
}

func valueOf(item harness.Item) value {
	number, ok := item["v"].(*types.AttributeValueMemberN)
	if !ok {
		return absent
	}
	v, _ := strconv.ParseInt(number.Value, 10, 64) // only integers are written
	return value(v)
}
