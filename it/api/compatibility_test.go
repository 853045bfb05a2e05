package api_test

import (
	"net/http"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/millrace-db/millrace/it/harness"
)

var operationsRow = regexp.MustCompile(`(?m)^\| ([\w, ]+) \| (yes|no) \|`)

// documentedOperations returns whether docs/compatibility.md says that each operation works.
func documentedOperations(t *testing.T) map[string]bool {
	page, err := os.ReadFile(filepath.Join(harness.Root(t), "docs", "compatibility.md"))
	require.NoError(t, err)
	works := map[string]bool{}
	for _, row := range operationsRow.FindAllStringSubmatch(string(page), -1) {
		for name := range strings.SplitSeq(row[1], ", ") {
			require.NotContains(t, works, name, "it is listed twice")
			works[name] = row[2] == "yes"
		}
	}
	return works
}

func TestCompatibilityPageAgreesWithSDKAndServer(t *testing.T) {
	t.Parallel()
	db, documented := connect(t), documentedOperations(t)
	for service, client := range map[string]reflect.Type{"DynamoDB": reflect.TypeOf(db.Client), "DynamoDBStreams": reflect.TypeOf(db.Streams)} {
		for method := range client.Methods() {
			if method.Name == "Options" {
				continue
			}
			works, listed := documented[method.Name]
			delete(documented, method.Name)
			reply := db.Send(http.MethodPost, "/", "{}", http.Header{"X-Amz-Target": {service + "_20120810." + method.Name}})
			assert.True(t, listed, "the page lacks %s", method.Name)
			assert.Equal(t, works, !strings.Contains(reply.Body, "UnknownOperationException"), "%s: %s", method.Name, reply.Body)
			assert.Less(t, reply.Status, http.StatusInternalServerError, "%s: %s", method.Name, reply.Body)
		}
	}
	require.Empty(t, documented, "the SDK has no such operations")
}
