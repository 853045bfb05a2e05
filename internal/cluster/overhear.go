package cluster

import (
	"context"
	"encoding/json"
	"errors"
	"slices"

	"github.com/nats-io/nats.go"

	"github.com/millrace-db/millrace/internal/placement"
)

// Overhear returns the living services without becoming one. It listens for as long as it takes them
// to count one another as dead.
func Overhear(ctx context.Context, conn *nats.Conn) (alive []placement.Member, err error) {
	subscription, err := conn.SubscribeSync(heartbeatSubject)
	if err != nil {
		return nil, err
	}
	defer subscription.Unsubscribe() //nolint:errcheck // it fails only if the connection has gone
	listening, cancel := context.WithTimeout(ctx, deadAfter*heartbeatEvery)
	defer cancel()
	for {
		message, err := subscription.NextMsgWithContext(listening)
		if errors.Is(err, context.DeadlineExceeded) {
			return alive, ctx.Err()
		} else if err != nil {
			return nil, err
		}
		var heard heartbeat
		if json.Unmarshal(message.Data, &heard) == nil {
			alive = slices.DeleteFunc(alive, func(m placement.Member) bool { return m.ID == heard.ID })
			if !heard.Gone {
				alive = append(alive, heard.Member)
			}
		}
	}
}
