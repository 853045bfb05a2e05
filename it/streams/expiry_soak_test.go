//go:build soak

package streams_test

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
	"github.com/stretchr/testify/require"

	"github.com/millrace-db/millrace/it/harness"
)

// A million items with one time, written before the setting, must hold up neither writes nor another table's expiry.
func TestAMillionItemsExpireAtOnce(t *testing.T) {
	const count, promised = 1_000_000, 2 * time.Second
	server := harness.Serve(t)
	db := harness.Connect(t, server.URL())
	doomed, other := db.NewTable("pk:S"), db.NewTable("pk:S")
	other.SetTTL("expires", true)

	var lines []byte
	for i, due := 0, time.Now().Unix(); i < count; i++ {
		lines = fmt.Appendf(lines, `{"Item":{"pk":{"S":"%d"},"expires":{"N":"%d"}}}`+"\n", i, due)
	}
	file := filepath.Join(t.TempDir(), "items.json")
	require.NoError(t, os.WriteFile(file, lines, 0o600))
	output, err := harness.Command(t, "millrace", "import", "--endpoint", server.URL(), "--table", *doomed.Name, file).CombinedOutput()
	require.NoError(t, err, string(output))

	anyLeft := func() bool {
		page, err := db.Scan(t.Context(), &dynamodb.ScanInput{TableName: doomed.Name, Limit: new(int32(1)), Select: types.SelectCount})
		require.NoError(t, err)
		return page.Count > 0
	}
	began := time.Now()
	doomed.SetTTL("expires", true)
	var slowestWrite, latestExpiry time.Duration
	for probe := (Item{"pk": harness.S("probe")}); anyLeft(); {
		written := time.Now()
		other.Put(Item{"pk": probe["pk"], "expires": harness.N(written.Unix())})
		slowestWrite = max(slowestWrite, time.Since(written))
		harness.Eventually(t, func() error {
			if other.Get(probe) != nil {
				return fmt.Errorf("the probe has been due for %v", time.Since(written))
			}
			return nil
		})
		latestExpiry = max(latestExpiry, time.Since(written))
	}
	t.Logf("all went in %v; meanwhile the slowest write took %v and the latest expiry %v", time.Since(began), slowestWrite, latestExpiry)
	require.Positive(t, latestExpiry)
	require.Less(t, latestExpiry, promised)
}
