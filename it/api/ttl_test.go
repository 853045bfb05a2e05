package api_test

import (
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
	"github.com/stretchr/testify/require"

	"github.com/millrace-db/millrace/it/harness"
)

func expiring(key string, at time.Time) Item {
	return Item{"pk": S(key), "sk": N(1), "g": S("all"), "expires": N(strconv.FormatFloat(float64(at.UnixMilli())/1e3, 'f', -1, 64))}
}

func awaitItems(t *testing.T, tb *harness.Table, want ...Item) {
	t.Helper()
	harness.Eventually(t, func() error {
		if left := len(tb.Items()); left > len(want) {
			return fmt.Errorf("%d items are left", left)
		}
		return nil
	})
	harness.RequireItemsInAnyOrder(t, want, tb.Items())
}

func TestExpiryReachesIndexesAndStreams(t *testing.T) {
	t.Parallel()
	tb := connect(t).NewTable("pk:S sk:N", harness.Stream(harness.NewAndOld), harness.GSI("by_g", "g:S"), harness.LSI("local", "pk:S g:S"))
	now := time.Now()
	soon := now.Add(time.Second)
	kept := []Item{
		expiring("later", now.Add(time.Hour)),
		expiring("more than five years ago", now.AddDate(-5, -1, 0)),
		{"pk": S("milliseconds"), "sk": N(1), "expires": N(now.UnixMilli())},
		{"pk": S("huge"), "sk": N(1), "expires": N("1" + strings.Repeat("0", 100))},
		{"pk": S("negative"), "sk": N(1), "expires": N(-1)},
		{"pk": S("text"), "sk": N(1), "expires": S(fmt.Sprint(now.Unix()))},
		{"pk": S("none"), "sk": N(1)},
	}
	tb.Put(kept...)
	tb.Put(expiring("past, before", now.AddDate(-1, 0, 0)), expiring("soon, before", soon))
	tb.SetTTL("expires", true)
	tb.Put(expiring("past, after", now.AddDate(-1, 0, 0)), expiring("soon, after", soon))
	awaitItems(t, tb, kept...)
	tb.RequireIndexesMatch()

	follower := tb.Follow()
	follower.RequireRebuilds()
	require.Len(t, follower.Records, len(kept)+2*4)
	for _, record := range follower.Records {
		if record.EventName != "REMOVE" {
			require.Nil(t, record.UserIdentity)
			continue
		}
		require.Equal(t, "Service dynamodb.amazonaws.com", *record.UserIdentity.Type+" "+*record.UserIdentity.PrincipalId)
		if harness.Format(harness.Image(record.Dynamodb.OldImage)) == harness.Format(expiring("soon, after", soon)) {
			require.GreaterOrEqual(t, record.Dynamodb.ApproximateCreationDateTime.Unix(), soon.Unix(), "it went early")
		}
	}
}

// Each item is extended at about the moment it falls due. One whose update found it must stay.
func TestExtendedItemsStay(t *testing.T) {
	t.Parallel()
	db := connect(t)
	tb := db.NewTable("pk:S sk:N")
	tb.SetTTL("expires", true)
	var kept []Item
	for i := range 100 {
		key := fmt.Sprint("item-", i)
		extended := expiring(key, time.Now().Add(time.Hour))
		tb.Put(expiring(key, time.Now().Add(time.Duration(i%4)*time.Millisecond)))
		_, err := db.PutItem(t.Context(), &dynamodb.PutItemInput{TableName: tb.Name, Item: extended, ConditionExpression: new("attribute_exists(pk)")})
		if err == nil {
			kept = append(kept, extended)
		} else {
			harness.RequireError(t, err, "ConditionalCheckFailedException", "")
		}
	}
	require.NotEmpty(t, kept)
	tb.Put(expiring("the last to go", time.Now()))
	awaitItems(t, tb, kept...)
}

func TestExpiryFollowsTheSetting(t *testing.T) {
	t.Parallel()
	db := connect(t)
	tb := db.NewTable("pk:S sk:N")
	tb.SetTTL("expires", true)
	tb.SetTTL("expires", false)
	kept := expiring("kept", time.Now().Add(-time.Hour))
	tb.Put(kept)
	// More than one step of the backfill and of the sweep.
	for page := range 50 {
		batch := make([]types.WriteRequest, 25)
		for i := range batch {
			batch[i].PutRequest = &types.PutRequest{Item: Item{"pk": S(fmt.Sprint(page)), "sk": N(i), "until": kept["expires"]}}
		}
		_, err := db.BatchWriteItem(t.Context(), &dynamodb.BatchWriteItemInput{RequestItems: map[string][]types.WriteRequest{*tb.Name: batch}})
		require.NoError(t, err)
	}
	tb.SetTTL("until", true)
	awaitItems(t, tb, kept)
}
