package bench

import (
	"fmt"
	"slices"
	"strings"
)

// Workload is one thing to measure.
type Workload struct {
	Name    string
	About   string
	Clients int

	table   tableKind
	measure method
	point   bool   // the SDK interface can run it
	items   int    // in each operation, if several
	against string // the baseline's workload that its rate is divided by, if not the same one
	own     bool   // against is the endpoint's own, and items are compared, not operations
	peak    string // the workload whose rate it runs at half of; it has no ratio
}

// Workloads lists every workload in running order: reads come before writes disturb the tables.
var Workloads = []Workload{
	{Name: "get", About: "GetItem, consistent", Clients: 64, table: plain, point: true, measure: flatOut((*worker).get)},
	{Name: "get-1", About: "GetItem, consistent", Clients: 1, table: plain, point: true, measure: flatOut((*worker).get)},
	{Name: "query", About: "Query, 20 items", Clients: 64, table: plain, measure: flatOut((*worker).queryTable)},
	{Name: "query-gsi", About: "Query on a GSI, 20 items", Clients: 64, table: indexed, measure: flatOut((*worker).queryIndex)},
	{Name: "scan", About: "Scan of 1,000 items, filtered to a tenth", Clients: 4, table: plain, measure: flatOut((*worker).scan)},
	{Name: "batch-get", About: "BatchGetItem, 50 keys", Clients: 16, table: plain, measure: flatOut((*worker).batchGet)},
	{Name: "partiql-select", About: "PartiQL SELECT by key, consistent", Clients: 64, table: plain, against: "get", measure: flatOut((*worker).selectByKey)},
	{Name: "put", About: "PutItem", Clients: 64, table: plain, point: true, measure: putting((*worker).put)},
	{Name: "put-gsi", About: "PutItem, until two GSIs hold the last write", Clients: 64, table: indexed, point: true, measure: putting((*worker).put)},
	{Name: "put-1", About: "PutItem", Clients: 1, table: plain, point: true, measure: putting((*worker).put)},
	{Name: "update", About: "Conditional UpdateItem", Clients: 64, table: plain, point: true, measure: counting((*worker).updateAny)},
	{Name: "update-hot", About: "Conditional UpdateItem of one key", Clients: 64, table: plain, point: true, measure: counting((*worker).updateHot)},
	{Name: "partiql-update", About: "PartiQL UPDATE by key", Clients: 64, table: plain, against: "update", measure: counting((*worker).updateByStatement)},
	{Name: "batch-write", About: "BatchWriteItem, 25 items", Clients: 16, table: plain, items: batchWriteSize, measure: putting((*worker).batchWrite)},
	{Name: "transact", About: "TransactWriteItems, 3 conditional puts and a token", Clients: 64, table: plain, against: "put", measure: putting((*worker).transact)},
	{Name: "gsi-lag", About: "From a write's reply to its GSI entry, at half of put-gsi", Clients: 64, table: indexed, peak: "put-gsi", measure: indexLag},
	{Name: "backfill", About: "Items into a new GSI", Clients: 1, table: backfilled, against: "batch-write", own: true, measure: backfill},
	{Name: "put-stream", About: "PutItem with a stream enabled", Clients: 64, table: streamed, point: true, against: "put", own: true, measure: putting((*worker).put)},
	{Name: "stream-read", About: "Records through GetRecords", Clients: 1, table: streamed, against: "put-stream", own: true, measure: readStream},
	{Name: "subscriber-lag", About: "From a write's reply to a NATS subscriber, at half of put-stream", Clients: 64, table: streamed, peak: "put-stream", measure: subscriberLag},
}

func findWorkload(name string) (Workload, error) {
	var names []string
	for _, w := range Workloads {
		if w.Name == name {
			return w, nil
		}
		names = append(names, w.Name)
	}
	return Workload{}, fmt.Errorf("there is no workload %q; choose from %s", name, strings.Join(names, ", "))
}

// plan returns the named workloads, or all that the interface can run, with those they refer to.
func plan(names []string, through Interface) ([]Workload, error) {
	for _, name := range names {
		w, err := findWorkload(name)
		if err != nil {
			return nil, err
		}
		if through == SDK && !w.point {
			return nil, fmt.Errorf("the sdk interface runs only GetItem, PutItem and UpdateItem workloads, not %s", name)
		}
	}
	all, names := len(names) == 0, slices.Clone(names)
	var chosen []Workload
	for _, w := range slices.Backward(Workloads) { // a workload refers only to earlier ones
		if (all && (w.point || through != SDK)) || slices.Contains(names, w.Name) {
			chosen, names = append(chosen, w), append(names, w.against, w.peak)
		}
	}
	slices.Reverse(chosen)
	return chosen, nil
}
