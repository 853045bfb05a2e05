package elastic_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"sync/atomic"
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
	crew                *harness.Crew
	failure             atomic.Pointer[error] // the first of the crew's that is more than "try again"
}

func startTraffic(t *testing.T, db *harness.Client) *traffic {
	tr := &traffic{db: db, loaded: db.NewLoadTable(), bank: db.NewTable("pk:N"), crew: harness.NewCrew(t, 1)}
	tr.shelf = db.NewTable("pk:N", harness.GSI("global", "g:N pk:N"), harness.GSI("scatter", "all:S pk:N"), harness.Tag("millrace:scatter-indexes", "scatter"))
	for i := range shelved {
		tr.shelf.Put(Item{"pk": N(i), "g": N(i % 10), "all": S("all")})
	}
	for i := range accounts {
		tr.bank.Put(Item{"pk": N(i), "balance": N(0)})
	}
	repeat := func(name string, round func() error) {
		tr.crew.Go(name, 20*time.Millisecond, func(context.Context, *rand.Rand) error {
			err := round()
			if err != nil && !client.TurnedAway(err) {
				tr.failure.CompareAndSwap(nil, new(fmt.Errorf("%s: %w", name, err)))
			}
			return err
		})
	}
	repeat("transfer", tr.transfer)
	repeat("transfer", tr.transfer)
	repeat("audit", tr.audit)
	repeat("scan", func() error { return tr.scan(nil) })
	repeat("index scan", func() error { return tr.scan(new("global")) })
	repeat("scatter query", tr.query)
	tr.Load = tr.loaded.StartBurstyLoad()
	return tr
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
		return harness.Wrongf("the balances add up to %d", total)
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
		return harness.Wrongf("the pages held %v", keys)
	}
	return nil
}

// requireNoFailure stops the traffic, and requires that no request failed.
func (tr *traffic) requireNoFailure(t *testing.T) {
	t.Helper()
	tr.crew.Stop()
	require.NoError(t, errors.Join(tr.Failures()...))
	if failure := tr.failure.Load(); failure != nil {
		t.Fatal(*failure)
	}
}

// verify stops the traffic, and requires that no answer was wrong and that the data is right.
func (tr *traffic) verify(t *testing.T, db *harness.Client) {
	t.Helper()
	tr.crew.Stop()
	tr.Verify(db)
	tr.db = db
	// The transactions that a crash left prepared hold their items until they are recovered.
	harness.Eventually(t, tr.audit)
	require.NoError(t, errors.Join(tr.scan(nil), tr.scan(new("global")), tr.query()))
	rounds := tr.crew.Successes()
	require.Positive(t, rounds["transfer"]*rounds["scan"]*rounds["index scan"]*rounds["scatter query"], rounds)
}
