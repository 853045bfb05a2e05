package bank_test

import (
	"flag"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/millrace-db/millrace/it/bank"
	"github.com/millrace-db/millrace/it/harness"
)

var seed = flag.Uint64("seed", 1, "chooses the transfers, and the moments and victims of the kills")

func TestTransfersSurviveKills(t *testing.T) {
	for _, deployment := range []harness.Deployment{
		harness.ServeWith("one partition"),
		harness.ServeWith("four partitions", "--partitions", "4"),
	} {
		t.Run(deployment.Name, func(t *testing.T) {
			t.Parallel()
			server := deployment.Start(t)
			run(t, server, server[0], server[0], server[0], server[0], server[0])
		})
	}
	t.Run("cluster", func(t *testing.T) {
		t.Parallel()
		c := harness.StartCluster(t, harness.Shape{Logs: 1, Writers: 2, Indexers: 1, Readers: 1, Partitions: 4})
		c.WaitSpread()
		run(t, c.Services(), c.Readers[0], c.Writers[0], c.Logs[0])
	})
}

func run(t *testing.T, services []*harness.Process, victims ...*harness.Process) {
	var clients []*harness.Client
	for _, service := range services {
		clients = append(clients, harness.Connect(t, service.URL(), harness.WithIndexReads("strong")))
	}
	b, crew := bank.Open(t, clients...), harness.NewCrew(t, *seed)
	b.Staff(crew, 4, 10*time.Millisecond)
	random := rand.New(rand.NewPCG(*seed, 1))
	for _, victim := range victims {
		crew.Advance(1 + random.IntN(3))
		victim.Kill()
		victim.Start()
	}
	crew.Advance(3)
	crew.Stop()
	t.Log(crew.Successes())
	b.Verify(harness.Connect(t, services[0].URL(), harness.WithIndexReads("strong"), harness.WithRetries()))
}
