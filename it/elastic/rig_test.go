// Package elastic_test changes the partitioning of running databases, and tests the kinds of table and
// index that depend on it.
package elastic_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/millrace-db/millrace/internal/cluster"
	"github.com/millrace-db/millrace/it/harness"
)

func TestMain(m *testing.M) { os.Exit(harness.Overlap(m, 3)) }

type Item = harness.Item

var S, N, L = harness.S, harness.N[int], harness.L

// operator runs commands against one service.
type operator struct {
	t *testing.T
	*harness.Client
}

func operate(t *testing.T, p *harness.Process) operator {
	return operator{t, harness.Connect(t, p.URL(), harness.WithIndexReads("strong"))}
}

func (o operator) try(args ...any) harness.Result {
	var words []string
	for _, arg := range args {
		words = append(words, fmt.Sprint(arg))
	}
	return harness.Run(o.t, append(words, "--endpoint", o.Endpoint)...)
}

func (o operator) run(args ...any) string {
	o.t.Helper()
	result := o.try(args...)
	require.Zero(o.t, result.ExitCode, "%v: %s", args, result.Stderr)
	return result.Stdout
}

func (o operator) status() (status cluster.Status) {
	o.t.Helper()
	reply := o.Send(http.MethodGet, "/millrace/status", "", nil)
	require.NoError(o.t, json.Unmarshal([]byte(reply.Body), &status), reply.Body)
	return status
}

// partition returns the i'th in key order.
func (o operator) partition(i int) cluster.PartitionStatus { return o.status().Partitions[i] }

func (o operator) split(i int, flags ...any) {
	o.t.Helper()
	o.run(append([]any{"partition", "split", o.partition(i).ID}, flags...)...)
}

func (o operator) merge(i int) {
	o.t.Helper()
	o.run("partition", "merge", o.partition(i).ID, o.partition(i+1).ID)
}

func (o operator) serviceOf(p *harness.Process) (found cluster.ServiceStatus) {
	o.t.Helper()
	harness.Eventually(o.t, func() error {
		services := o.status().Services
		i := slices.IndexFunc(services, func(s cluster.ServiceStatus) bool { return s.URL == p.URL() && s.State != "silent" })
		if i < 0 {
			return fmt.Errorf("%s is not among %v", p.Name, services)
		}
		found = services[i]
		return nil
	})
	return found
}

// begin orders a step without waiting for it. It returns a wait, which outlasts the restart of any service.
func (o operator) begin(format string, args ...any) (wait func()) {
	o.t.Helper()
	receipt := o.Send(http.MethodPost, "/millrace/partition", fmt.Sprintf(format, args...), nil)
	require.Equal(o.t, http.StatusOK, receipt.Status, receipt.Body)
	return func() {
		o.t.Helper()
		harness.Eventually(o.t, func() error {
			reply := harness.Connect(o.t, o.Endpoint).Send(http.MethodPost, "/millrace/await", receipt.Body, nil)
			if reply.Body != "true\n" {
				return fmt.Errorf("%s is not complete: %s", receipt.Body, reply.Body)
			}
			return nil
		})
	}
}

// wipe kills a service and deletes all that can be rebuilt.
func wipe(t *testing.T, p *harness.Process) {
	p.Kill()
	for _, store := range []string{"tables", "indexes"} {
		require.NoError(t, os.RemoveAll(filepath.Join(p.Dir, store)))
	}
}
