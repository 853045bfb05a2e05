package elastic_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
	"github.com/stretchr/testify/require"

	"github.com/millrace-db/millrace/internal/client"
	"github.com/millrace-db/millrace/it/harness"
)

const accounts, shelved = 12, 40

// traffic is a harness.Load, transfers between accounts, and paged reads of a table that never changes.
type traffic struct {
	*harness.Load
	loaded, bank, shelf *harness.Table
	db                  *harness.Client

	stop func()

	mu              sync.Mutex
	rounds          map[string]int
	failures, wrong []error
}

func startTraffic(t *testing.T, db *harness.Client) *traffic {
	tr := &traffic{db: db, loaded: db.NewLoadTable(), bank: db.NewTable("pk:N"), rounds: map[string]int{}}
	tr.shelf = db.NewTable("pk:N", harness.GSI("global", "g:N pk:N"), harness.GSI("scatter", "all:S pk:N"), harness.Tag("millrace:scatter-indexes", "scatter"))
	for i := range shelved {
		tr.shelf.Put(Item{"pk": N(i), "g": N(i % 10), "all": S("all")})
	}
	for i := range accounts {
		tr.bank.Put(Item{"pk": N(i), "balance": N(0)})
	}
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	tr.stop = func() {
		cancel()
		running.Wait()
	}
	t.Cleanup(tr.stop)
	for name, round := range map[string]func() error{
		"transfer": tr.transfer, "another transfer": tr.transfer, "audit": tr.audit,
		"scan": func() error { return tr.scan(nil) }, "index scan": func() error { return tr.scan(new("global")) }, "scatter query": tr.query,
	} {
		tr.rounds[name] = 0
		defer running.Go(func() {
			for ctx.Err() == nil {
				tr.note(name, round())
				time.Sleep(5 * time.Millisecond) // leaves the servers some of the machine
			}
		})
	}
	tr.Load = tr.loaded.StartLoad()
	return tr
}

var errWrong = errors.New("wrong answer")

func (tr *traffic) note(name string, err error) {
	tr.mu.Lock()
	defer tr.mu.Unlock()
	switch {
	case err == nil:
		tr.rounds[name]++
	case errors.Is(err, errWrong):
		tr.wrong = append(tr.wrong, fmt.Errorf("%s: %w", name, err))
	case !client.TurnedAway(err):
		tr.failures = append(tr.failures, fmt.Errorf("%s: %w", name, err))
	}
}

func (tr *traffic) transfer() error {
	var updates []types.TransactWriteItem
	for i, account := range rand.Perm(accounts)[:2] {
		updates = append(updates, types.TransactWriteItem{Update: &types.Update{
			TableName: tr.bank.Name, Key: Item{"pk": N(account)},
			UpdateExpression: new("ADD balance :n"), ExpressionAttributeValues: Item{":n": N(2*i - 1)},
		}})
	}
	_, err := tr.db.TransactWriteItems(context.Background(), &dynamodb.TransactWriteItemsInput{TransactItems: updates})
	return err
}

func (tr *traffic) audit() error {
	var gets []types.TransactGetItem
	for i := range accounts {
		gets = append(gets, types.TransactGetItem{Get: &types.Get{TableName: tr.bank.Name, Key: Item{"pk": N(i)}}})
	}
	out, err := tr.db.TransactGetItems(context.Background(), &dynamodb.TransactGetItemsInput{TransactItems: gets})
	if err != nil {
		return err
	}
	total := 0
	for _, response := range out.Responses {
		total += number(response.Item["balance"])
	}
	if total != 0 {
		return fmt.Errorf("%w: the balances add up to %d", errWrong, total)
	}
	return nil
}

func number(v harness.Value) int {
	n, _ := strconv.Atoi(v.(*types.AttributeValueMemberN).Value) // the tests write only integers
	return n
}

func (tr *traffic) scan(index *string) error {
	var keys []int
	for pages := dynamodb.NewScanPaginator(tr.db, &dynamodb.ScanInput{TableName: tr.shelf.Name, IndexName: index, Limit: new(int32(7))}); pages.HasMorePages(); {
		page, err := pages.NextPage(context.Background())
		if err != nil {
			return err
		}
		keys = append(keys, numbers(page.Items, "pk")...)
	}
	slices.Sort(keys)
	return wholeShelf(keys)
}

func (tr *traffic) query() error {
	var keys []int
	for pages := dynamodb.NewQueryPaginator(tr.db, &dynamodb.QueryInput{
		TableName: tr.shelf.Name, IndexName: new("scatter"), Limit: new(int32(7)), KeyConditionExpression: new("#a = :a"),
		ExpressionAttributeNames: map[string]string{"#a": "all"}, ExpressionAttributeValues: Item{":a": S("all")},
	}); pages.HasMorePages(); {
		page, err := pages.NextPage(context.Background())
		if err != nil {
			return err
		}
		keys = append(keys, numbers(page.Items, "pk")...)
	}
	return wholeShelf(keys)
}

func numbers(items []Item, attribute string) (all []int) {
	for _, it := range items {
		all = append(all, number(it[attribute]))
	}
	return all
}

func upTo(from, to int) (all []int) {
	for i := from; i < to; i++ {
		all = append(all, i)
	}
	return all
}

func wholeShelf(keys []int) error {
	if !slices.Equal(keys, upTo(0, shelved)) {
		return fmt.Errorf("%w: the pages held %v", errWrong, keys)
	}
	return nil
}

// requireNoFailure stops the traffic, and requires that no request failed.
func (tr *traffic) requireNoFailure(t *testing.T) {
	t.Helper()
	tr.stop()
	require.NoError(t, errors.Join(append(tr.Failures(), tr.failures...)...))
}

// verify stops the traffic, and requires that no answer was wrong and that the data is right.
func (tr *traffic) verify(t *testing.T, db *harness.Client) {
	t.Helper()
	tr.stop()
	tr.Verify(db)
	require.NoError(t, errors.Join(tr.wrong...))
	tr.db = db
	// The transactions that a crash left prepared hold their items until they are recovered.
	harness.Eventually(t, tr.audit)
	require.NoError(t, errors.Join(tr.scan(nil), tr.scan(new("global")), tr.query()))
	require.Positive(t, tr.rounds["transfer"]*tr.rounds["scan"]*tr.rounds["index scan"]*tr.rounds["scatter query"], tr.rounds)
}
