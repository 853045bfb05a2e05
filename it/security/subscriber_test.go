package security_test

import (
	"errors"
	"fmt"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/require"

	"github.com/millrace-db/millrace/it/harness"
)

func login(t *testing.T, address, user, password string, options ...nats.Option) jetstream.JetStream {
	t.Helper()
	quiet := nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {})
	conn, err := nats.Connect(address, append(options, nats.UserInfo(user, password), quiet)...)
	require.NoError(t, err)
	t.Cleanup(conn.Close)
	js, err := jetstream.New(conn)
	require.NoError(t, err)
	return js
}

// seed makes a stream that holds the messages "1" and "2".
func seed(t *testing.T, js jetstream.JetStream, name, prefix string, replicas int) (stream jetstream.Stream) {
	t.Helper()
	harness.Eventually(t, func() (err error) {
		stream, err = js.CreateStream(t.Context(), jetstream.StreamConfig{Name: name, Subjects: []string{prefix + ".*"}, Replicas: replicas})
		return err
	})
	for _, text := range []string{"1", "2"} {
		_, err := js.Publish(t.Context(), prefix+".0", []byte(text))
		require.NoError(t, err)
	}
	return stream
}

// requireConsumes reads a seeded stream with each kind of consumer.
func requireConsumes(t *testing.T, js jetstream.JetStream, stream, subject string) {
	t.Helper()
	ctx := t.Context()
	for _, want := range []string{"1", "2"} { // the second finds the consumer where the first left it
		durable, err := js.CreateOrUpdateConsumer(ctx, stream, jetstream.ConsumerConfig{Durable: "mine", FilterSubject: subject})
		require.NoError(t, err)
		message, err := durable.Next()
		require.NoError(t, err)
		require.Equal(t, subject+" "+want, message.Subject()+" "+string(message.Data()))
		require.NoError(t, message.DoubleAck(ctx))
	}
	require.NoError(t, js.DeleteConsumer(ctx, stream, "mine"))

	ordered, err := js.OrderedConsumer(ctx, stream, jetstream.OrderedConsumerConfig{})
	require.NoError(t, err)
	batch, err := ordered.Fetch(2)
	require.NoError(t, err)
	var texts []string
	for message := range batch.Messages() {
		texts = append(texts, string(message.Data()))
	}
	require.Equal(t, []string{"1", "2"}, texts)

	older, err := js.Conn().JetStream()
	require.NoError(t, err)
	for _, kind := range []nats.SubOpt{nats.OrderedConsumer(), nats.Durable("pushed")} {
		pushed, err := older.SubscribeSync(subject, kind)
		require.NoError(t, err)
		first, err := pushed.NextMsg(harness.Patience)
		require.NoError(t, err)
		require.Equal(t, "1", string(first.Data))
	}
}

func TestSubscriberConsumesAndDoesNothingElse(t *testing.T) {
	t.Parallel()
	ctx := t.Context()
	log := startLog(t, passwordFlags(t)...)
	service := login(t, log.Address, "millrace", natsPassword)
	relay := login(t, log.Address, "millrace-changes", natsPassword, nats.CustomInboxPrefix("_MILLRACE"))
	streams := []jetstream.Stream{
		seed(t, service, "MILLRACE_CATALOG", "millrace.log", 1),
		seed(t, relay, "CHANGES_A", "millrace.changes.a", 1),
		seed(t, relay, "CHANGES_B", "millrace.changes.b", 1),
	}
	js := login(t, log.Address, "subscriber", subscriberPassword)
	conn := js.Conn()
	requireConsumes(t, js, "CHANGES_A", "millrace.changes.a.0")

	t.Run("the log is out of sight", func(t *testing.T) {
		_, err := js.Stream(ctx, "MILLRACE_CATALOG")
		require.ErrorIs(t, err, jetstream.ErrStreamNotFound)
		_, err = js.CreateConsumer(ctx, "MILLRACE_CATALOG", jetstream.ConsumerConfig{})
		require.ErrorIs(t, err, jetstream.ErrStreamNotFound)
	})
	t.Run("publishing", func(t *testing.T) {
		for _, subject := range []string{
			"millrace.log.0", "millrace.changes.a.0", "millrace.heartbeat", "millrace.guard.$JS.API.STREAM.PURGE.CHANGES_A", "_INBOX.x",
			"$JS.API.STREAM.PURGE.CHANGES_A", "$JS.API.STREAM.DELETE.CHANGES_A", "$JS.API.STREAM.UPDATE.CHANGES_A",
			"$JS.API.STREAM.MSG.DELETE.CHANGES_A", "$JS.API.STREAM.SNAPSHOT.CHANGES_A", "$JS.API.STREAM.CREATE.MINE",
			"$JS.API.CONSUMER.NAMES.CHANGES_A", "$SYS.REQ.ACCOUNT.PING.CONNZ",
		} {
			require.NoError(t, errors.Join(conn.Publish(subject, nil), conn.Flush()))
			require.ErrorContains(t, conn.LastError(), fmt.Sprintf("Permissions Violation for Publish to %q", subject))
		}
	})
	t.Run("listening", func(t *testing.T) {
		for _, subject := range []string{">", "millrace.>", "_MILLRACE.>", "$JS.>", "_R_.>"} {
			_, err := conn.SubscribeSync(subject)
			require.NoError(t, errors.Join(err, conn.Flush()))
			require.ErrorContains(t, conn.LastError(), fmt.Sprintf("Permissions Violation for Subscription to %q", subject))
		}
		inboxes, err := conn.SubscribeSync("_INBOX.>")
		require.NoError(t, errors.Join(err, conn.Flush()))
		for _, stream := range streams {
			_, err := stream.GetMsg(ctx, 1)
			require.NoError(t, err)
		}
		require.NoError(t, conn.Flush())
		seen, _, err := inboxes.Pending()
		require.NoError(t, err)
		require.Zero(t, seen)
	})

	targets := []string{"millrace.log.0", "millrace.changes.b.0", "$JS.API.STREAM.PURGE.CHANGES_B", "millrace.guard.$JS.API.STREAM.PURGE.CHANGES_B"}
	t.Run("deliver subjects", func(t *testing.T) {
		for _, target := range targets {
			_, err := js.CreatePushConsumer(ctx, "CHANGES_A", jetstream.ConsumerConfig{DeliverSubject: target})
			require.ErrorContains(t, err, "must begin with _INBOX.")
			_, err = js.UpdatePushConsumer(ctx, "CHANGES_A", jetstream.ConsumerConfig{Durable: "pushed", DeliverSubject: target})
			require.ErrorContains(t, err, "must begin with _INBOX.")
		}
	})
	t.Run("reply subjects", func(t *testing.T) {
		for i, target := range targets {
			name := fmt.Sprint("reply", i)
			consumer, err := js.CreateConsumer(ctx, "CHANGES_A", jetstream.ConsumerConfig{Durable: name})
			require.NoError(t, err)
			require.NoError(t, conn.PublishRequest("$JS.API.STREAM.INFO.CHANGES_A", target, nil))
			require.NoError(t, conn.PublishRequest("$JS.API.CONSUMER.MSG.NEXT.CHANGES_A."+name, target, []byte("1")))
			_, err = consumer.Next() // served after the pull before it
			require.NoError(t, err)
		}
	})
	for _, stream := range streams {
		info, err := stream.Info(ctx)
		require.NoError(t, err)
		require.Equal(t, [2]uint64{1, 2}, [2]uint64{info.State.FirstSeq, info.State.LastSeq}, info.Config.Name)
	}
}

func TestServeOpensItsPortOnlyForSubscribers(t *testing.T) {
	t.Parallel()
	for name, password := range map[string]string{"anonymous": "", "with a password": subscriberPassword} {
		t.Run(name, func(t *testing.T) {
			flags, user := []string{"--nats-listen", "127.0.0.1:0"}, ""
			if password != "" {
				flags, user = append(flags, "--subscriber-password-file", file(t, password)), "subscriber"
			}
			address := logged(t, harness.Serve(t, flags...), `accepting subscribers" nats=(\S+)`)
			_, err := login(t, address, user, password).Stream(t.Context(), "MILLRACE_CATALOG")
			require.ErrorIs(t, err, jetstream.ErrStreamNotFound)

			refused := []string{"millrace", "millrace-changes", "millrace-system"}
			if password != "" {
				refused = append(refused, "")
			}
			for _, user := range refused {
				_, err := nats.Connect(address, nats.UserInfo(user, password))
				require.ErrorIs(t, err, nats.ErrAuthorization, user)
			}
		})
	}
}
