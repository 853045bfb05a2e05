package millracetest_test

import (
	"context"
	"fmt"
	"log"
	"net"
	"os"
	"runtime/metrics"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
	"github.com/stretchr/testify/require"

	"github.com/millrace-db/millrace/millracetest"
)

func ExampleStart() {
	db, err := millracetest.Start() // in a test: db := millracetest.New(t)
	if err != nil {
		log.Panic(err)
	}
	defer db.Close()

	tables, err := db.ListTables(context.Background(), &dynamodb.ListTablesInput{})
	fmt.Println(tables.TableNames, err)
	// Output: [] <nil>
}

// putAndCount makes a table with an index, writes one item, and counts what the index shows.
func putAndCount(t testing.TB, db *dynamodb.Client) int32 {
	key := func(name string) []types.KeySchemaElement {
		return []types.KeySchemaElement{{AttributeName: &name, KeyType: types.KeyTypeHash}}
	}
	_, err := db.CreateTable(t.Context(), &dynamodb.CreateTableInput{
		TableName: new("users"), BillingMode: types.BillingModePayPerRequest, KeySchema: key("id"),
		AttributeDefinitions: []types.AttributeDefinition{{AttributeName: new("id"), AttributeType: "S"}, {AttributeName: new("team"), AttributeType: "S"}},
		GlobalSecondaryIndexes: []types.GlobalSecondaryIndex{
			{IndexName: new("by_team"), KeySchema: key("team"), Projection: &types.Projection{ProjectionType: types.ProjectionTypeAll}},
		},
	})
	require.NoError(t, err)
	_, err = db.ExecuteStatement(t.Context(), &dynamodb.ExecuteStatementInput{Statement: new(`INSERT INTO users VALUE {'id': 'a', 'team': 'red'}`)})
	require.NoError(t, err)
	page, err := db.Scan(t.Context(), &dynamodb.ScanInput{TableName: new("users"), IndexName: new("by_team")})
	require.NoError(t, err)
	return page.Count
}

func TestServersShareNothing(t *testing.T) {
	for i := range 4 {
		t.Run(fmt.Sprint(i), func(t *testing.T) {
			t.Parallel()
			require.EqualValues(t, 1, putAndCount(t, dynamodb.NewFromConfig(millracetest.New(t).Config)))
		})
	}
}

func TestIndexLagHidesAWrite(t *testing.T) {
	require.Zero(t, putAndCount(t, millracetest.New(t, millracetest.WithIndexLag(time.Hour)).Client))
}

func TestLeavesTheProcessAlone(t *testing.T) {
	collector := func() [2]uint64 {
		samples := []metrics.Sample{{Name: "/gc/gogc:percent"}, {Name: "/gc/gomemlimit:bytes"}}
		metrics.Read(samples)
		return [2]uint64{samples[0].Value.Uint64(), samples[1].Value.Uint64()}
	}
	temp, before := t.TempDir(), collector()
	t.Setenv("TMPDIR", temp)
	t.Setenv("MILLRACE_DATA", temp+"/kept")
	t.Setenv("AWS_PROFILE", "missing")

	db := millracetest.New(t)
	putAndCount(t, db.Client)
	require.Equal(t, before, collector())

	require.NoError(t, db.Close())
	left, err := os.ReadDir(temp)
	require.NoError(t, err)
	require.Empty(t, left)
	listener, err := net.Listen("tcp", strings.TrimPrefix(db.URL, "http://"))
	require.NoError(t, err, "the port is still held")
	require.NoError(t, listener.Close())
}

// BenchmarkStart reports the time from nothing to a first reply, and that to close again.
func BenchmarkStart(b *testing.B) {
	var starting, closing time.Duration
	for b.Loop() {
		begun := time.Now()
		db, err := millracetest.Start()
		require.NoError(b, err)
		_, err = db.ListTables(b.Context(), &dynamodb.ListTablesInput{})
		require.NoError(b, err)
		answered := time.Now()
		require.NoError(b, db.Close())
		starting, closing = starting+answered.Sub(begun), closing+time.Since(answered)
	}
	b.ReportMetric(starting.Seconds()*1000/float64(b.N), "ms/start")
	b.ReportMetric(closing.Seconds()*1000/float64(b.N), "ms/close")
}
