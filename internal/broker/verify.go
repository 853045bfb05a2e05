package broker

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
)

const (
	surveySubject = "$SYS.REQ.SERVER.PING.JSZ"
	surveyLimit   = time.Second
	surveyEvery   = 10 * time.Second
)

var (
	errLazy         = errors.New("acknowledges writes before it has synced them: set `sync_interval: always` in its jetstream block")
	errUnverifiable = errors.New("cannot verify that this NATS syncs every write: give a login to its system account " +
		"(--nats-system-user and --nats-system-password-file, or --nats-system-creds), or vouch for it with --nats-trust-sync")
)

// verifySync asks every node how it syncs, and needs to hear from at least the given number.
func verifySync(ctx context.Context, system *nats.Conn, nodes int) error {
	ctx, cancel := context.WithTimeout(ctx, surveyLimit)
	defer cancel()
	answers, err := system.SubscribeSync(system.NewInbox())
	if err != nil {
		return err
	}
	defer answers.Unsubscribe() //nolint:errcheck // fails only with the connection
	if err := system.PublishRequest(surveySubject, answers.Subject, nil); err != nil {
		return err
	}
	for verified, ours := 0, 0; verified < nodes; {
		message, err := answers.NextMsgWithContext(ctx)
		switch {
		case errors.Is(err, nats.ErrNoResponders):
			return fmt.Errorf("the system login is not to the system account, so Millrace %w", errUnverifiable)
		case err != nil && verified > 0 && ours == verified:
			return nil // the silent nodes are `millrace log` too
		case err != nil:
			return fmt.Errorf("only %d of %d JetStream nodes have shown that they sync every write: %w", verified, nodes, err)
		}
		var answer server.ServerAPIJszResponse
		if err := json.Unmarshal(message.Data, &answer); err != nil {
			return fmt.Errorf("read a node's JetStream settings: %w", err)
		}
		if answer.Server == nil || answer.Data == nil || answer.Data.Disabled {
			continue
		}
		if !answer.Data.Config.SyncAlways {
			return fmt.Errorf("NATS node %s %w", answer.Server.Name, errLazy)
		}
		if verified++; strings.HasSuffix(answer.Server.Name, nameSuffix) {
			ours++
		}
		if answer.Data.Meta != nil {
			nodes = max(nodes, answer.Data.Meta.Size)
		}
	}
	return nil
}

func (c *Client) watch(system *nats.Conn) {
	c.system = system
	system.SetReconnectHandler(func(*nats.Conn) {
		select {
		case c.reconnected <- struct{}{}:
		default:
		}
	})
}

// Run returns an error as soon as it finds that a node has joined, or come back, that syncs lazily.
// A node that is merely silent is no reason to stop.
func (c *Client) Run(ctx context.Context) error {
	var due <-chan time.Time
	if c.system != nil {
		due = time.Tick(surveyEvery)
	}
	for {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-due:
		case <-c.reconnected:
		}
		if err := verifySync(ctx, c.system, c.Logs.Replicas); errors.Is(err, errLazy) {
			return err
		}
	}
}
