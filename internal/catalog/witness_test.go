package catalog_test

import (
	"context"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/require"

	"github.com/millrace-db/millrace/log"
	"github.com/millrace-db/millrace/log/logtest"
)

// oneOfThree has a lone node pass for a cluster.
type oneOfThree struct{ jetstream.JetStream }

func (o oneOfThree) CreateStream(ctx context.Context, config jetstream.StreamConfig) (jetstream.Stream, error) {
	config.Replicas = 1
	return o.JetStream.CreateStream(ctx, config)
}

func TestClusterGetsItsWitnessAheadOfNeed(t *testing.T) {
	js := logtest.New(t).JetStream
	run(t, open(t, &log.Store{JetStream: oneOfThree{js}, Replicas: 3}))
	require.Eventually(t, func() bool {
		_, err := js.Stream(t.Context(), "MILLRACE_WITNESS")
		return err == nil
	}, time.Minute, time.Millisecond)
}
