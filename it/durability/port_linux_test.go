package durability_test

import (
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/millrace-db/millrace/it/harness"
)

// The embedded NATS server takes no credentials, so a port of its own would bypass every check.
func TestServeOpensNoOtherPort(t *testing.T) {
	t.Parallel()
	server := harness.Serve(t)
	harness.Connect(t, server.URL()).NewLoadTable().Put(harness.Item{"pk": harness.S("a"), "sk": harness.N(1)})
	require.Equal(t, map[uint16]bool{netip.MustParseAddrPort(server.Address).Port(): true}, localPorts(t, server.PID()))
}

// localPorts returns the local port of every TCP and UDP socket of a process, listening or connected.
func localPorts(t *testing.T, pid int) map[uint16]bool {
	descriptors, err := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", pid))
	require.NoError(t, err)
	open := map[string]bool{}
	for _, descriptor := range descriptors {
		target, _ := os.Readlink(descriptor) // It may have been closed since.
		open[target] = true
	}

	const addressColumn, inodeColumn = 1, 9
	tables, err := filepath.Glob(fmt.Sprintf("/proc/%d/net/[tu][cd]p*", pid))
	require.NoError(t, err)
	ports := map[uint16]bool{}
	for _, table := range tables {
		text, err := os.ReadFile(table)
		require.NoError(t, err)
		for line := range strings.Lines(string(text)) {
			if columns := strings.Fields(line); open["socket:["+columns[inodeColumn]+"]"] {
				_, hex, _ := strings.Cut(columns[addressColumn], ":")
				port, err := strconv.ParseUint(hex, 16, 16)
				require.NoError(t, err)
				ports[uint16(port)] = true
			}
		}
	}
	return ports
}
