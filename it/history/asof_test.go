package history_test

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/url"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/stretchr/testify/require"

	"github.com/millrace-db/millrace/it/harness"
)

// answers reads a table in every way that can be asked of the past.
func answers(tb *harness.Table) (all [][]string) {
	read := func(items ...Item) { all = append(all, harness.FormatAll(items)) }
	for pk := range 3 {
		for _, forward := range []bool{true, false} {
			read(tb.Query(dynamodb.QueryInput{
				KeyConditionExpression: new("pk = :pk AND sk > :low"), ExpressionAttributeValues: Item{":pk": N(pk), ":low": N(1)},
				ScanIndexForward: &forward, Limit: new(int32(3)), ConsistentRead: new(true),
			})...)
		}
		read(tb.Get(Item{"pk": N(pk), "sk": N(pk)}))
	}
	read(tb.Items()...)
	for segment := range int32(2) {
		read(tb.Scan(dynamodb.ScanInput{
			FilterExpression: new("v > :v"), ExpressionAttributeValues: Item{":v": N(50)}, ProjectionExpression: new("sk, v"),
			Segment: &segment, TotalSegments: new(int32(2)), Limit: new(int32(7)), ConsistentRead: new(true),
		})...)
	}
	return all
}

func TestThePastAnswersAsThePresentDid(t *testing.T) {
	for _, layout := range []string{"hash", "range"} {
		t.Run(layout, func(t *testing.T) {
			tb := connect(t).NewTable("pk:N sk:N", harness.Tag("millrace:partitioning", layout))
			random := rand.New(rand.NewPCG(1, 2))
			moments := map[time.Time][][]string{}
			for _, deletes := range []int{0, 20, 90, 10} {
				for range 50 {
					if it := (Item{"pk": N(random.IntN(5)), "sk": N(random.IntN(10))}); random.IntN(100) < deletes {
						tb.Delete(it)
					} else {
						it["v"] = N(random.IntN(100))
						tb.Put(it)
					}
				}
				moments[time.Now()] = answers(tb)
				for at, want := range moments { // again after each round, from what earlier reads have left
					require.Equal(t, want, answers(tb.Via(connect(t, asOf(at)))))
				}
			}
		})
	}
}

func TestAsOfIsRefusedWhereItCannotApply(t *testing.T) {
	db := connect(t)
	before := time.Now()
	tb := db.NewTable("pk:S sk:S", harness.GSI("by_g", "g:S"), harness.LSI("by_l", "pk:S l:S"))
	now := time.Now().Format(time.RFC3339Nano)
	table, key := fmt.Sprintf(`"TableName":%q`, *tb.Name), `{"pk":{"S":"a"},"sk":{"S":"a"}}`
	for _, c := range []struct{ operation, body, at, complaint string }{
		{"PutItem", table + `,"Item":` + key, now, "not to PutItem"},
		{"BatchGetItem", fmt.Sprintf(`"RequestItems":{%q:{"Keys":[%s]}}`, *tb.Name, key), now, "not to BatchGetItem"},
		{"ExecuteStatement", fmt.Sprintf(`"Statement":"SELECT * FROM \"%s\""`, *tb.Name), now, "not to ExecuteStatement"},
		{"DescribeTable", table, now, "not to DescribeTable"},
		{"Scan", table + `,"IndexName":"by_g"`, now, "not to its indexes"},
		{"Scan", table + `,"IndexName":"by_l"`, now, "not to its indexes"},
		{"Scan", table, "noon", "is not a time"},
		{"Scan", table, "", "is not a time"},
		{"Scan", table, fmt.Sprint(time.Now().Unix() + 60), "is in the future"},
		{"Scan", table, "9999-01-01T00:00:00Z", "is in the future"},
		{"GetItem", table + `,"Key":` + key, before.Format(time.RFC3339Nano), "did not exist"},
	} {
		reply := db.Send(http.MethodPost, "/", "{"+c.body+"}", http.Header{"X-Amz-Target": {"DynamoDB_20120810." + c.operation}, "X-Millrace-As-Of": {c.at}})
		require.Equal(t, http.StatusBadRequest, reply.Status, c)
		require.Contains(t, reply.Body, c.complaint)
	}
	require.Empty(t, tb.Items())
}

// ownServer is for a test that starts a server of its own, and so need not run for each deployment.
func ownServer(t *testing.T, flags ...string) *harness.Process {
	if shared.Name() != "serve" {
		t.Skip("starts its own server")
	}
	return harness.Serve(t, flags...)
}

func TestTrimmedHistorySaysWhereItBegins(t *testing.T) {
	server := ownServer(t, "--history-size", "1MiB")
	endpoint := server.URL()
	db := harness.Connect(t, endpoint)
	tb := db.NewTable("pk:S")
	tb.Put(Item{"pk": S("kept"), "count": N(1)})
	early := time.Now()
	tb.Put(Item{"pk": S("kept"), "count": N(2)})
	tb.ForceTrim(server.Dir + "/log")

	var found timeline
	harness.Eventually(t, func() error {
		if found = versions(t, db, url.Values{"table": {*tb.Name}, "pk": {"kept"}}); !found.Trimmed {
			return fmt.Errorf("history still begins at %s", found.KeptSince)
		}
		return nil
	})
	require.Empty(t, found.Versions)
	key := Item{"pk": S("kept")}
	_, err := harness.Connect(t, endpoint, asOf(early)).GetItem(t.Context(), &dynamodb.GetItemInput{TableName: tb.Name, Key: key})
	harness.RequireError(t, err, "ValidationException", "no longer kept: its history begins at "+found.KeptSince.Format(time.RFC3339Nano))
	require.Equal(t, N(2), tb.Via(harness.Connect(t, endpoint, asOf(found.KeptSince))).Get(key)["count"])
}
