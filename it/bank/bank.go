// Package bank is a workload of transfers between a few accounts, which checks transactions while a test causes faults.
//
// A transfer is one transaction with a client token. It debits an account unless that would overdraw it, credits
// another, and counts itself in a ledger, which is a second table. Nothing but the token keeps a retry from applying twice.
package bank

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/feature/dynamodb/attributevalue"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/millrace-db/millrace/it/harness"
)

const (
	accounts = 6
	opening  = 100
	total    = accounts * opening
	// overdraft is the amount of the transfers that can only abort, after their other writes have been prepared.
	overdraft = total + 1

	requestPatience = 10 * time.Second
	retryPause      = 50 * time.Millisecond
)

// Bank is the two tables, and what their clients have been told.
type Bank struct {
	Accounts, Ledger *harness.Table

	t         testing.TB
	clients   []*harness.Client
	followers []*harness.Follower

	// Transfers can starve an audit of all accounts, as in DynamoDB. After some failures it holds them back,
	// so that only an account that stays locked can stop it for good.
	counters     sync.RWMutex
	failedAudits int

	mu        sync.Mutex
	transfers []*transfer
}

type account struct {
	ID      int `dynamodbav:"id"`
	Balance int `dynamodbav:"balance"`
	Moves   int `dynamodbav:"moves"`
}

// entry is a row of the ledger.
type entry struct {
	Token   string `dynamodbav:"id"`
	Payer   int    `dynamodbav:"payer"`
	Payee   int    `dynamodbav:"payee"`
	Amount  int    `dynamodbav:"amount"`
	Applied int    `dynamodbav:"applied"`
}

type transfer struct {
	entry
	fate fate
}

type fate int

const (
	unknown fate = iota
	committed
	aborted
)

// Open creates the tables. Each request goes to any of the clients, which must read indexes strongly and never retry.
func Open(t testing.TB, clients ...*harness.Client) *Bank {
	b := &Bank{t: t, clients: clients}
	b.Accounts = clients[0].NewTable("id:N", harness.GSI("by_balance", "balance:N"), harness.Stream(harness.NewAndOld))
	b.Ledger = clients[0].NewTable("id:S", harness.GSI("by_amount", "amount:N"), harness.Stream(harness.NewAndOld))
	b.followers = []*harness.Follower{b.Accounts.Follow(), b.Ledger.Follow()}
	for id := range accounts {
		b.Accounts.Put(harness.Item{"id": harness.N(id), "balance": harness.N(opening), "moves": harness.N(0)})
	}
	return b
}

// Staff adds tellers with the given pause between transfers, auditors, and consumers of the streams.
func (b *Bank) Staff(crew *harness.Crew, tellers int, pause time.Duration) {
	for range tellers {
		crew.Go("transfer", pause, b.transfer)
	}
	crew.Go("token replay", 2*pause, b.replay)
	crew.Go("audit", 2*pause, b.audit)
	crew.Go("search for aborted entries", 2*pause, b.searchIndex)
	for _, follower := range b.followers {
		follower.Staff(crew, b.clients)
	}
}

// transfer repeats one transfer until it has an answer.
func (b *Bank) transfer(ctx context.Context, random *rand.Rand) error {
	pair := random.Perm(accounts)
	tr := &transfer{Token: fmt.Sprintf("%x", random.Uint64()), Payer: pair[0], Payee: pair[1], Amount: 1 + random.IntN(opening), Applied: 1}
	if random.IntN(8) == 0 {
		tr.Amount = overdraft
	}
	defer func() {
		b.mu.Lock()
		defer b.mu.Unlock()
		b.transfers = append(b.transfers, tr)
	}()
	for first := true; ; first = false {
		err := b.send(ctx, harness.AnyOf(random, b.clients), tr.entry)
		switch {
		case err == nil:
			tr.fate = committed
			return nil
		case canceled(err) && first: // otherwise an earlier try may still be on its way
			tr.fate = aborted
			return err
		case canceled(err), ctx.Err() != nil:
			return err
		}
		time.Sleep(retryPause)
	}
}

// replay sends a committed transfer again, as a client would that had missed the reply.
func (b *Bank) replay(ctx context.Context, random *rand.Rand) error {
	done := b.entries(committed)
	if len(done) == 0 {
		return errors.New("nothing has committed")
	}
	e := harness.AnyOf(random, done)
	err := b.send(ctx, harness.AnyOf(random, b.clients), e)
	if canceled(err) {
		return harness.Wrongf("%+v has committed, yet its replay was canceled: %w", e, err)
	}
	return err
}

func (b *Bank) send(ctx context.Context, client *harness.Client, e entry) error {
	b.counters.RLock()
	defer b.counters.RUnlock()
	ctx, cancel := context.WithTimeout(ctx, requestPatience)
	defer cancel()
	one := harness.N(1)
	_, err := client.TransactWriteItems(ctx, &dynamodb.TransactWriteItemsInput{
		ClientRequestToken: &e.Token,
		TransactItems: []types.TransactWriteItem{{Update: &types.Update{
			TableName: b.Accounts.Name, Key: accountKey(e.Payer),
			UpdateExpression:          new("SET balance = balance - :amount ADD moves :one"),
			ConditionExpression:       new("balance >= :amount AND attribute_not_exists(frozen)"),
			ExpressionAttributeValues: harness.Item{":amount": harness.N(e.Amount), ":one": one},
		}}, {Update: &types.Update{
			TableName: b.Accounts.Name, Key: accountKey(e.Payee),
			UpdateExpression:          new("ADD balance :amount, moves :one"),
			ExpressionAttributeValues: harness.Item{":amount": harness.N(e.Amount), ":one": one},
		}}, {Update: &types.Update{
			TableName: b.Ledger.Name, Key: harness.Item{"id": harness.S(e.Token)},
			UpdateExpression: new("SET payer = :payer, payee = :payee, amount = :amount ADD applied :one"),
			ExpressionAttributeValues: harness.Item{
				":payer": harness.N(e.Payer), ":payee": harness.N(e.Payee), ":amount": harness.N(e.Amount), ":one": one,
			},
		}}},
	})
	return err
}

// audit reads all accounts in one transaction.
func (b *Bank) audit(ctx context.Context, random *rand.Rand) error {
	if b.failedAudits++; b.failedAudits%3 == 0 {
		b.counters.Lock()
		defer b.counters.Unlock()
	}
	ctx, cancel := context.WithTimeout(ctx, requestPatience)
	defer cancel()
	gets := make([]types.TransactGetItem, accounts)
	for i, id := range random.Perm(accounts) {
		gets[i].Get = &types.Get{TableName: b.Accounts.Name, Key: accountKey(id)}
	}
	out, err := harness.AnyOf(random, b.clients).TransactGetItems(ctx, &dynamodb.TransactGetItemsInput{TransactItems: gets})
	if err != nil {
		return err
	}
	b.failedAudits = 0
	seen, sum := make([]account, len(out.Responses)), 0
	for i, response := range out.Responses {
		if err := attributevalue.UnmarshalMap(response.Item, &seen[i]); err != nil || seen[i].Balance < 0 {
			return harness.Wrongf("an account is %s", harness.Format(response.Item))
		}
		sum += seen[i].Balance
	}
	if sum != total {
		return harness.Wrongf("the accounts hold %d, not %d: %+v", sum, total, seen)
	}
	return nil
}

// searchIndex looks for entries that an index would hold only for a moment, if it took in prepared writes.
func (b *Bank) searchIndex(ctx context.Context, random *rand.Rand) error {
	ctx, cancel := context.WithTimeout(ctx, requestPatience)
	defer cancel()
	out, err := harness.AnyOf(random, b.clients).Query(ctx, &dynamodb.QueryInput{
		TableName: b.Ledger.Name, IndexName: new("by_amount"),
		KeyConditionExpression: new("amount = :a"), ExpressionAttributeValues: harness.Item{":a": harness.N(overdraft)},
	})
	if err == nil && len(out.Items) > 0 {
		return harness.Wrongf("the index holds aborted transfers: %s", harness.FormatAll(out.Items))
	}
	return err
}

func (b *Bank) entries(with fate) (entries []entry) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, tr := range b.transfers {
		if tr.fate == with {
			entries = append(entries, tr.entry)
		}
	}
	return entries
}

func accountKey(id int) harness.Item { return harness.Item{"id": harness.N(id)} }

func canceled(err error) bool {
	_, ok := errors.AsType[*types.TransactionCanceledException](err)
	return ok
}
