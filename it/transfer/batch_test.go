package transfer_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
	"github.com/stretchr/testify/require"

	"github.com/millrace-db/millrace/internal/item"
	"github.com/millrace-db/millrace/internal/itemfile"
	h "github.com/millrace-db/millrace/it/harness"
)

func TestAnImportInBatchesFeedsIndexesAndStreams(t *testing.T) {
	server := h.Serve(t, "--partitions", "2")
	db := h.Connect(t, server.URL(), h.WithIndexReads("strong"))
	table := db.NewTable("pk:S sk:N", h.GSI("by_g", "g:S"), h.LSI("by_l", "pk:S l:N"), h.Stream(types.StreamViewTypeNewAndOldImages))
	stream := table.Follow()
	for round, keys := range []int{300, 1100} {
		var rows strings.Builder
		var want []h.Item
		for n := range keys {
			fmt.Fprintf(&rows, `{"pk":"p%d","sk":%d,"g":"replaced"}`+"\n"+`{"pk":"p%[1]d","sk":%[2]d,"g":"g%[3]d","l":%[3]d}`+"\n", n%50, n, round)
			want = append(want, h.Item{"pk": h.S(fmt.Sprint("p", n%50)), "sk": h.N(n), "g": h.S(fmt.Sprint("g", round)), "l": h.N(round)})
		}
		succeed(t, db, "import", table, file(t, rows.String()))
		h.RequireItemsInAnyOrder(t, want, table.Items())
	}
	table.RequireIndexesMatch()
	stream.RequireRebuilds()
	require.Contains(t, db.Send(http.MethodGet, "/metrics", "", nil).Body, `millrace_requests_total{operation="BatchWriteItem",result="ok"} 0`+"\n")
}

func TestTheServerChecksABatchAndItsSender(t *testing.T) {
	server := h.Serve(t, "--credentials", file(t, `
[writer]
aws_access_key_id = writer
aws_secret_access_key = the-writers-own-secret
[viewer]
aws_access_key_id = viewer
aws_secret_access_key = the-viewers-own-secret
millrace_read_only = true
`))
	db := h.Connect(t, server.URL(), h.WithCredentials("writer", "the-writers-own-secret"))
	table := db.NewTable("id:S", h.GSI("by_rank", "rank:N"))
	with := func(name string, value item.Value) item.Item {
		return item.New(item.Attribute{Name: "id", Value: item.NewString("a")}, item.Attribute{Name: name, Value: value})
	}
	good := with("rank", item.NewInt(1))
	send := func(db *h.Client, name string, items ...item.Item) h.Reply {
		return db.Send(http.MethodPost, "/millrace/import", string(itemfile.NewBatch(name, items)), nil)
	}
	for complaint, bad := range map[string]item.Item{
		"malformed":        good[:len(good)-1],
		`"id" is missing`:  item.New(),
		"must have type N": with("rank", item.NewString("high")),
		"the limit is":     with("a", item.NewBinary(make([]byte, item.MaxSize))),
	} {
		reply := send(db, *table.Name, good, bad)
		require.Equal(t, http.StatusBadRequest, reply.Status)
		require.Contains(t, reply.Body, complaint)
	}
	require.Equal(t, http.StatusBadRequest, send(db, "absent", good).Status)
	require.Contains(t, send(h.Connect(t, server.URL()), *table.Name, good).Body, "UnrecognizedClient")
	require.Contains(t, send(h.Connect(t, server.URL(), h.WithCredentials("viewer", "the-viewers-own-secret")), *table.Name, good).Body, "read-only")
	require.Empty(t, table.Items())

	require.Equal(t, http.StatusOK, send(db, *table.Name, good).Status)
	h.RequireItems(t, []h.Item{{"id": h.S("a"), "rank": h.N(1)}}, table.Items())
}
