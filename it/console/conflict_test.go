package console_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/millrace-db/millrace/it/harness"
)

const refusal = "this item after you opened it. Nothing was written."

// relay stands between the browser and a server, and shows each request to before.
func relay(t *testing.T, endpoint string, before func(*http.Request)) string {
	target, err := url.Parse(endpoint)
	require.NoError(t, err)
	proxy := httputil.NewSingleHostReverseProxy(target)
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		before(r)
		proxy.ServeHTTP(w, r)
	}))
	t.Cleanup(front.Close)
	return front.URL
}

func TestSaveRefusesToOverwrite(t *testing.T) {
	db := connect(t)
	tb := db.NewTable("pk:S")
	item := Item{"pk": S("ada"), "mine": S("old"), "theirs": N(1)}
	tb.Put(item)
	p := openTable(t, db, tb, "items")
	p.openRow("ada")
	p.fill("mine", "new")

	for _, change := range []struct {
		item Item
		diff string
	}{
		{with(item, Item{"theirs": N(2)}), "theirs 1 → 2"},
		{with(item, Item{"theirs": N(2), "added": S("later")}), "added later"},
		{Item{"pk": S("ada"), "mine": S("old"), "added": S("later")}, "theirs 2"},
	} {
		tb.Put(change.item)
		p.click("Save")
		p.see(refusal, change.diff)
		harness.RequireItems(t, []Item{change.item}, tb.Items())
		p.click("Put my edits on their version")
	}
	p.submit("Save")
	harness.RequireItems(t, []Item{{"pk": S("ada"), "mine": S("new"), "added": S("later")}}, tb.Items())

	p.openRow("new")
	tb.Put(item)
	p.click("Delete")
	p.click("Delete item")
	p.see("changed " + refusal)
	harness.RequireItems(t, []Item{item}, tb.Items())

	p.click("Drop my edits")
	tb.Delete(Item{"pk": S("ada")})
	p.fill("mine", "newer")
	p.click("Save")
	p.see("deleted " + refusal)
	require.Empty(t, tb.Items())

	p.click("Continue as a new item")
	tb.Put(item)
	p.click("Save")
	p.see("An item with this key already exists")
	harness.RequireItems(t, []Item{item}, tb.Items())
}

func TestTheirChangeInsideMapSurvivesMine(t *testing.T) {
	db := connect(t)
	tb := db.NewTable("pk:S")
	record := func(wins, losses int) Item {
		return Item{"pk": S("ada"), "record": harness.M(Item{"wins": N(wins), "losses": N(losses)})}
	}
	tb.Put(record(1, 1))
	p := openTable(t, db, tb, "items")
	p.openRow("ada")
	p.fill("wins", "2")
	tb.Put(record(1, 3))
	p.click("Save")
	p.see(refusal, "record.losses 1 → 3")
	p.click("Put my edits on their version")
	p.submit("Save")
	harness.RequireItems(t, []Item{record(2, 3)}, tb.Items())
}

// The other write lands after the page has checked the item, and the item has far more attributes
// than an expression could name.
func TestSaveOfWideItemLosesNoRace(t *testing.T) {
	db := connect(t)
	tb := db.NewTable("pk:S")
	item := Item{"pk": S("wide"), "mine": S("old")}
	for i := range 3000 {
		item[fmt.Sprintf("n%04d", i)] = N(i)
	}
	tb.Put(item)
	races := make(chan Item, 1)
	front := relay(t, db.Endpoint, func(r *http.Request) {
		if strings.HasSuffix(r.Header.Get("X-Amz-Target"), ".UpdateItem") {
			_, err := db.PutItem(r.Context(), &dynamodb.PutItemInput{TableName: tb.Name, Item: <-races})
			assert.NoError(t, err)
		}
	})
	p := open(t, front, "tables/"+*tb.Name)
	p.openRow("wide")
	p.fill("Item as DynamoDB JSON", strings.ReplaceAll(strings.Replace(p.value("Item as DynamoDB JSON"), `"old"`, `"new"`, 1), "\n", ""))

	item = with(item, Item{"n2999": N(-1)})
	races <- item
	p.click("Save")
	p.see(refusal, "n2999 2999 → -1")
	harness.RequireItems(t, []Item{item}, tb.Items())

	item = with(item, Item{"added": S("in the last instant")})
	races <- item
	p.click("Put my edits on their version")
	p.submit("Save")
	harness.RequireItems(t, []Item{with(item, Item{"mine": S("new")})}, tb.Items())
}
