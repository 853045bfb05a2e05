// Package faults_test runs a cluster of real processes under load and seeded faults, and then checks every answer.
//
// The seed fixes the faults, their victims and the clients' choices, but not how the processes interleave.
// With -artifacts a failed run keeps all logs, and a drawing of any history that is not linearizable.
package faults_test

import (
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/millrace-db/millrace/internal/cluster"
	"github.com/millrace-db/millrace/it/bank"
	"github.com/millrace-db/millrace/it/harness"
)

const timeOfDay = "15:04:05.000"

// world is a cluster, the network under it and the load on it.
type world struct {
	*harness.Cluster
	t       *testing.T
	random  *rand.Rand
	network *network
	clients []*harness.Client // one for each service
	crew    *harness.Crew

	registers *registers
	bank      *bank.Bank
	beacons   *harness.Table
	ballast   *harness.Table
	mirror    *harness.Follower

	victims []*harness.Process // of the current burst
	counts  map[string]int     // of the faults so far
}

func newWorld(t *testing.T, seed uint64, logNodes int) *world {
	w := &world{t: t, random: rand.New(rand.NewPCG(seed, 2)), counts: map[string]int{}}
	w.Cluster = harness.NewCluster(t, harness.Shape{Logs: logNodes, Writers: 2, Indexers: 2, Readers: 2, Partitions: 3})
	w.wire()
	t.Cleanup(w.keepEvidence)
	for _, writer := range w.Writers {
		writer.Args = append(writer.Args, "--history", "10s") // so that logs are trimmed within a run
	}
	w.Start()
	for _, service := range w.Services() {
		w.clients = append(w.clients, harness.Connect(t, service.URL(), harness.WithIndexReads("strong")))
	}

	db := w.patientClient(w.Readers[0])
	w.registers, w.beacons, w.ballast = newRegisters(db), newBeacons(db), db.NewTable("pk:S")
	w.mirror, w.bank = w.registers.table.Follow(), bank.Open(t, w.clients...)
	harness.Eventually(t, w.bothWritersOwn)
	t.Cleanup(func() { w.registers.check(t) }) // after the crew has stopped, and even if the run ends early
	w.crew = harness.NewCrew(t, seed)
	w.mirror.Staff(w.crew, w.clients)
	w.bank.Staff(w.crew, 2, 250*time.Millisecond)
	for id := range 2 {
		w.crew.Go("strong index read", 300*time.Millisecond, beacon(w.beacons, id, w.clients))
	}
	for i, service := range w.Services() {
		w.crew.Go("write via "+service.Name, 150*time.Millisecond, w.registers.job(service.Name, w.clients[i], writes))
		readers := 1
		if slices.Contains(w.Writers, service) {
			readers = 4 // only a deposed writer can answer from the past, and not for long
		}
		for range readers {
			w.crew.Go("read via "+service.Name, 100*time.Millisecond, w.registers.job(service.Name, w.clients[i], reads))
		}
	}
	w.crew.Advance(1)
	return w
}

// wire puts a proxy in every path between two processes.
func (w *world) wire() {
	w.network = newNetwork(w.t)
	var routes []string
	for _, node := range w.Logs {
		if len(w.Logs) > 1 {
			routes = append(routes, w.network.routeProxy(node.Name, *flagOf(node, "--cluster")))
		}
	}
	for i := range routes {
		*flagOf(w.Logs[i], "--routes") = strings.Join(routes, ",")
	}
	for _, service := range w.Services() {
		var urls []string
		for _, node := range w.Logs {
			urls = append(urls, "nats://"+w.network.proxy(logPlane, service.Name, "", node.Address))
		}
		*flagOf(service, "--nats") = strings.Join(urls, ",")
		service.Args = append(service.Args, "--memory", "256MiB", "--advertise", w.network.proxy(peerPlane, "", service.Name, service.Address))
	}
}

func (w *world) bothWritersOwn() error {
	status, err := statusOf(w.t.Context(), w.clients[0])
	if err == nil && !slices.ContainsFunc(status.Partitions, func(p cluster.PartitionStatus) bool { return p.Owner != status.Partitions[0].Owner }) {
		return errors.New("one writer owns every partition")
	}
	return err
}

func flagOf(p *harness.Process, name string) *string { return &p.Args[slices.Index(p.Args, name)+1] }

func (w *world) client(service *harness.Process) *harness.Client {
	return w.clients[slices.Index(w.Services(), service)]
}

func (w *world) patientClient(service *harness.Process) *harness.Client {
	return harness.Connect(w.t, service.URL(), harness.WithIndexReads("strong"), harness.WithRetries())
}

func (w *world) processes() []*harness.Process { return slices.Concat(w.Services(), w.Logs) }

// recover waits for a strong index read, which takes a write, an owner of every partition and a current indexer.
func (w *world) recover() {
	w.t.Helper()
	for _, p := range w.processes() {
		require.True(w.t, p.Running(), "%s has exited by itself", p.Name)
	}
	w.crew.Advance(1, "strong index read")
}

// verify stops the load, and checks all that it was told and all that it left.
func (w *world) verify() {
	for _, service := range w.Services() {
		service.WaitReady()
	}
	w.crew.Advance(1)
	w.crew.Stop()
	db := w.patientClient(w.Readers[0])
	w.registers.readAll(w.t, db)
	w.t.Logf("replayed %d changes of registers", w.mirror.RequireMatch(db))
	w.bank.Verify(db)
	for _, table := range []*harness.Table{w.registers.table, w.beacons, w.bank.Accounts, w.bank.Ledger, w.ballast} {
		table.Via(db).WaitActive()
		for _, service := range w.Services() {
			replica := table.Via(w.patientClient(service))
			harness.Eventually(w.t, func() error {
				return harness.Compare("the copy of "+service.Name, replica.Scan(dynamodb.ScanInput{}), replica.Items())
			})
			if slices.Contains(w.Indexers, service) {
				replica.RequireIndexesMatch()
			}
		}
	}
	harness.Eventually(w.t, w.runVerify)
	w.t.Logf("successes: %v", w.crew.Successes())
	w.t.Logf("faults: %v", w.counts)
}

// runVerify has the cluster check its own logs, snapshots, replicas and indexes.
func (w *world) runVerify() error {
	const damaged = 6
	result := harness.Run(w.t, "verify", "--endpoint", w.Readers[0].URL())
	require.NotEqual(w.t, damaged, result.ExitCode, result.Stdout+result.Stderr)
	if result.ExitCode != 0 {
		return fmt.Errorf("millrace verify: %+v", result)
	}
	return nil
}

func (w *world) logf(format string, args ...any) {
	w.t.Helper()
	w.t.Log(time.Now().Format(timeOfDay), fmt.Sprintf(format, args...))
}

// keepEvidence saves each service's view of the cluster, and each process's log and goroutines.
func (w *world) keepEvidence() {
	if !w.t.Failed() || flag.Lookup("test.artifacts").Value.String() != "true" {
		return
	}
	keep := func(name, text string) {
		assert.NoError(w.t, os.WriteFile(filepath.Join(w.t.ArtifactDir(), name), []byte(text), 0o600))
	}
	for _, service := range w.Services() {
		if service.Running() {
			status := harness.Run(w.t, "status", "--endpoint", service.URL())
			keep(service.Name+".status", status.Stdout+status.Stderr)
		}
	}
	for _, p := range w.processes() {
		if p.Running() {
			p.Resume()
			p.Signal(syscall.SIGQUIT)
			p.Wait()
		}
		keep(p.Name+".log", p.Log())
	}
}
