package transfer

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/millrace-db/millrace/internal/itemfile"
)

// BenchmarkImport measures the client's share of an import, for each item.
func BenchmarkImport(b *testing.B) {
	table := unreliable(b, func([]byte) (int, string) { return http.StatusOK, "{}" })
	var file []byte
	for id := range b.N {
		file = fmt.Appendf(file, `{"Item":{"id":{"S":"%d"},"m":{"M":{"l":{"L":[{"N":"1"}]}}},"s":{"S":"%s"}}}`+"\n", id, strings.Repeat("x", 370))
	}
	path := filepath.Join(b.TempDir(), "items.json")
	require.NoError(b, os.WriteFile(path, file, 0o600))
	b.ReportAllocs()
	b.ResetTimer()
	_, err := job.Import(b.Context(), table, []string{path}, itemfile.Options{})
	require.NoError(b, err)
}
