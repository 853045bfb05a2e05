package streams_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/require"

	"github.com/millrace-db/millrace/it/harness"
	"github.com/millrace-db/millrace/streams/subscribe"
)

// serveSubscribers starts a server whose port for subscribers survives restarts.
func serveSubscribers(t *testing.T) (*harness.Process, *harness.Client, *nats.Conn) {
	server := harness.Serve(t, "--partitions", "2", "--nats-listen", "127.0.0.1:0")
	address := regexp.MustCompile(`nats=(\S+)`).FindStringSubmatch(server.Log())[1]
	server.Args = append(server.Args, "--nats-listen", address)
	conn, err := nats.Connect(address, nats.MaxReconnects(-1), nats.ReconnectWait(0))
	require.NoError(t, err)
	t.Cleanup(conn.Close)
	return server, harness.Connect(t, server.URL()), conn
}

func numbered(n int) Item { return Item{"pk": harness.S("a"), "sk": harness.N(n)} }

func TestPlainNATSClientsSubscribe(t *testing.T) {
	t.Parallel()
	_, db, conn := serveSubscribers(t)
	named := func(name string) *harness.Table {
		return db.NewTable("pk:S sk:N", streaming, func(in *dynamodb.CreateTableInput) { in.TableName = &name })
	}
	outer, dotted := named("shop"), named("shop.orders")
	outer.Put(numbered(0))
	dotted.Put(Item{"pk": harness.S("a"), "sk": harness.N(1), "expires": harness.N(time.Now().Unix() - 1)})
	dotted.SetTTL("expires", true)
	dotted.Follow().Await(2)

	js, err := jetstream.New(conn)
	require.NoError(t, err)
	stream, err := js.StreamNameBySubject(t.Context(), "millrace.changes.shop~orders.>")
	require.NoError(t, err)
	consumer, err := js.CreateConsumer(t.Context(), stream, jetstream.ConsumerConfig{Durable: "mine"})
	require.NoError(t, err)
	var records []json.RawMessage
	for len(records) < 2 {
		m, err := consumer.Next()
		require.NoError(t, err)
		require.Regexp(t, `^millrace\.changes\.shop~orders\.\d+\.shardId-[\d-]+$`, m.Subject())
		require.Regexp(t, `^\d+:\d+$`, m.Headers().Get("Millrace-Log-Position"))
		var event struct{ Records []json.RawMessage }
		require.NoError(t, json.Unmarshal(m.Data(), &event))
		records = append(records, event.Records...)
	}
	require.Contains(t, string(records[0]), `"eventName":"INSERT"`)
	require.Contains(t, string(records[0]), fmt.Sprintf(`"eventSourceARN":%q`, *dotted.Describe().LatestStreamArn))
	require.Contains(t, string(records[1]), `"userIdentity":{"type":"Service","principalId":"dynamodb.amazonaws.com"}`)
}

func describe(changes []subscribe.Change) (lines []string) {
	for _, change := range changes {
		item := change.Keys
		if change.Kind == subscribe.Existing {
			item = change.New
		}
		lines = append(lines, string(change.Kind)+" "+item["sk"].(*types.AttributeValueMemberN).Value)
	}
	return lines
}

func TestSubscriptionsResumeAndFilter(t *testing.T) {
	t.Parallel()
	_, db, conn := serveSubscribers(t)
	tb := db.NewTable("pk:S sk:N")
	tb.Put(numbered(1), numbered(2))
	tb.SetStream(harness.NewAndOld)
	s := subscribe.Subscription{NATS: conn, Table: *tb.Name, Name: "big", Start: subscribe.FromTable, Scanner: db, Filter: subscribe.Filter{
		Expression: "#n > :n", Names: map[string]string{"#n": "sk"}, Values: Item{":n": harness.N(1)},
	}}
	crash := errors.New("crash")
	var got []string
	// failAt runs until it is given a change of that kind, which it does not take.
	failAt := func(kind subscribe.Kind) error {
		return s.Run(t.Context(), func(_ context.Context, changes []subscribe.Change) error {
			if changes[0].Kind == kind {
				return crash
			}
			if got = append(got, describe(changes)...); changes[0].Kind == subscribe.Existing {
				tb.Put(numbered(3), numbered(0))
			}
			return nil
		})
	}
	require.ErrorIs(t, failAt(subscribe.Existing), crash)
	require.ErrorIs(t, failAt(subscribe.Insert), crash)
	tb.Delete(numbered(1))
	tb.Delete(numbered(2))
	tb.SetStream("")
	tb.Follow().AwaitEnd()
	require.ErrorIs(t, failAt(""), subscribe.ErrEnded)
	require.Equal(t, []string{"EXISTING 2", "INSERT 3", "REMOVE 2"}, got)

	tb.SetStream(harness.NewAndOld)
	require.NoError(t, s.Delete(t.Context()))
	require.ErrorIs(t, failAt(subscribe.Existing), crash)
	s.Filter.Expression = "sk >"
	require.ErrorContains(t, failAt(""), "Syntax error")
}

func TestSubscriptionCopiesABusyTableThroughACrash(t *testing.T) {
	t.Parallel()
	server, db, conn := serveSubscribers(t)
	tb := db.NewTable(harness.LoadKey, streaming)
	load := tb.StartLoad()
	load.Advance(20)

	copied, last, scanned, ended := map[string]Item{}, map[string]string{}, make(chan struct{}), make(chan error, 1)
	pastTheScan := sync.OnceFunc(func() { close(scanned) })
	s := subscribe.Subscription{NATS: conn, Table: *tb.Name, Name: "copy", Start: subscribe.FromTable, Scanner: db}
	go func() {
		ended <- s.Run(t.Context(), func(_ context.Context, changes []subscribe.Change) error {
			for _, change := range changes {
				if change.Kind == subscribe.Existing {
					copied[harness.Format(harness.Pick(change.New, []string{"pk", "sk"}))] = change.New
					continue
				}
				pastTheScan()
				key := harness.Format(change.Keys)
				if change.SequenceNumber <= last[key] {
					return fmt.Errorf("%s came after %s", change.SequenceNumber, last[key])
				}
				if copied[key], last[key] = change.New, change.SequenceNumber; change.Kind == subscribe.Remove {
					delete(copied, key)
				}
			}
			return nil
		})
	}()
	select {
	case <-scanned:
	case err := <-ended:
		t.Fatal(err)
	}
	server.Kill()
	server.Restart()
	load.Advance(20)
	load.Stop()
	tb.SetStream("")
	require.ErrorIs(t, <-ended, subscribe.ErrEnded)
	harness.RequireItemsInAnyOrder(t, tb.Items(), slices.Collect(maps.Values(copied)))
}
