package items

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/valyala/fasthttp"

	"github.com/millrace-db/millrace/internal/api"
	"github.com/millrace-db/millrace/internal/item"
	"github.com/millrace-db/millrace/internal/op"
	"github.com/millrace-db/millrace/internal/schema"
)

// The answers that users see are tested in it/api. These tests cover what a real database hides
// or cannot be made to do on demand.

// recorder is a database of one empty table. It keeps the last operations that it was given.
type recorder struct {
	table    schema.Table
	read     op.Read
	tx       op.Transaction
	failures map[int]op.Code // of WriteAll, by position
}

func newRecorder() *recorder {
	key := func(name string, t item.Type) []schema.KeyAttribute {
		return []schema.KeyAttribute{{Name: name, Type: t}}
	}
	return &recorder{table: schema.Table{
		ID: 64, Name: "things", Key: schema.KeySchema{Hash: key("pk", item.String), Range: key("sk", item.Number)},
		Indexes: []schema.Index{
			{ID: 65, Name: "global", Kind: schema.Global, Projection: schema.ProjectAll, Key: schema.KeySchema{Hash: key("g", item.String)}},
			{
				ID: 66, Name: "local", Kind: schema.Local, Projection: schema.ProjectKeys,
				Key: schema.KeySchema{Hash: key("pk", item.String), Range: key("l", item.List)},
			},
			{ID: 67, Name: "filling", Kind: schema.Global, Backfilling: true, Key: schema.KeySchema{Hash: key("f", item.Binary)}},
		},
	}}
}

func (r *recorder) Table(_ context.Context, name string) (*schema.Table, error) {
	if name != r.table.Name {
		return nil, op.Errorf(op.NotFound, "no table")
	}
	return &r.table, nil
}

func (r *recorder) Get(context.Context, op.Get) (item.Item, error) { return nil, nil }

func (r *recorder) GetAll(_ context.Context, gets []op.Get) ([]item.Item, error) {
	return make([]item.Item, len(gets)), nil
}

func (r *recorder) TransactGet(ctx context.Context, gets []op.Get) ([]item.Item, error) {
	return r.GetAll(ctx, gets)
}

func (r *recorder) Read(_ context.Context, read op.Read) (op.Page, error) {
	r.read = read
	return op.Page{}, nil
}

func (r *recorder) Write(_ context.Context, write op.Write) (op.Outcome, error) {
	it, err := write.Decide(&r.table, nil)
	return op.Outcome{New: it}, err
}

func (r *recorder) WriteAll(_ context.Context, writes []op.Write) []op.Result {
	results := make([]op.Result, len(writes))
	for i, code := range r.failures {
		results[i].Err = &op.Error{Code: code}
	}
	return results
}

func (r *recorder) Transact(_ context.Context, tx op.Transaction) (op.Committed, error) {
	r.tx = tx
	return op.Committed{Outcomes: make([]op.Outcome, len(tx.Writes))}, nil
}

func (r *recorder) operation(name string, options Options) api.Operation {
	for _, operation := range Operations(r, options) {
		if operation.Target == api.DynamoDB+name {
			return operation
		}
	}
	return api.Operation{}
}

func newCall(body string) *api.Call {
	return &api.Call{Header: new(fasthttp.RequestHeader), Body: []byte(body)}
}

// send serves a request, and then wipes its body, as the server's reuse of it would.
func (r *recorder) send(name, body string) (string, error) {
	call := newCall(body)
	err := r.operation(name, Options{}).Serve(context.Background(), call)
	clear(call.Body)
	return string(call.Reply.Buf), err
}

const (
	sampleKey  = `{"pk":{"S":"a"},"sk":{"N":"1"}}`
	sampleItem = `{"pk":{"S":"a"},"sk":{"N":"2"},"g":{"S":"x"},"l":{"L":[{"N":"1"}]},"m":{"M":{"tags":{"SS":["b","a"]}}}}`
	samplePuts = `{"things":[{"PutRequest":{"Item":` + sampleItem + `}},{"DeleteRequest":{"Key":` + sampleKey + `}}]}`
)

// samples are valid requests: the seeds of the fuzzer, and the subjects of the benchmark.
var samples = []struct{ operation, body string }{
	{"GetItem", `{"TableName":"things","Key":` + sampleKey + `,"ConsistentRead":true}`},
	{"PutItem", `{"TableName":"things","Item":` + sampleItem + `}`},
	{"UpdateItem", `{"TableName":"things","Key":` + sampleKey + `,"UpdateExpression":"SET #n = :v","ConditionExpression":"attribute_not_exists(#n)",
		"ExpressionAttributeNames":{"#n":"g"},"ExpressionAttributeValues":{":v":{"S":"x"}},"ReturnValues":"UPDATED_NEW"}`},
	{"UpdateItem", `{"TableName":"things","Key":` + sampleKey + `,"AttributeUpdates":{"n":{"Action":"ADD","Value":{"N":"1"}}},
		"Expected":{"n":{"Exists":false}},"ReturnConsumedCapacity":"INDEXES","ReturnItemCollectionMetrics":"SIZE"}`},
	{"DeleteItem", `{"TableName":"arn:aws:dynamodb:us-east-1:0:table/things","Key":` + sampleKey + `,"ReturnValues":"ALL_OLD"}`},
	{"Query", `{"TableName":"things","KeyConditionExpression":"pk = :p","ExpressionAttributeValues":{":p":{"S":"a"}},"Limit":20}`},
	{"Query", `{"TableName":"things","KeyConditions":{"pk":{"ComparisonOperator":"EQ","AttributeValueList":[{"S":"a"}]},
		"sk":{"ComparisonOperator":"BETWEEN","AttributeValueList":[{"N":"0"},{"N":"5"}]}},"ExclusiveStartKey":` + sampleKey + `,"ScanIndexForward":false}`},
	{"Scan", `{"TableName":"things","IndexName":"local","Segment":0,"TotalSegments":1,"ProjectionExpression":"m.tags","Select":"SPECIFIC_ATTRIBUTES"}`},
	{"BatchGetItem", `{"RequestItems":{"things":{"Keys":[` + sampleKey + `],"AttributesToGet":["g"]}},"ReturnConsumedCapacity":"TOTAL"}`},
	{"BatchWriteItem", `{"RequestItems":` + samplePuts + `}`},
	{"TransactGetItems", `{"TransactItems":[{"Get":{"TableName":"things","Key":` + sampleKey + `}}]}`},
	{"TransactWriteItems", `{"ClientRequestToken":"t","TransactItems":[{"Put":{"TableName":"things","Item":` + sampleItem + `}},
		{"ConditionCheck":{"TableName":"things","Key":` + sampleKey + `,"ConditionExpression":"attribute_exists(pk)"}}]}`},
}

func TestOnlyWholeJSONIsRead(t *testing.T) {
	for _, sample := range samples {
		_, err := newRecorder().send(sample.operation, " "+sample.body+"\n")
		require.NoError(t, err, sample.body)

		bodies := []string{sample.body + "}", sample.body + "{}", sample.body + ` "a`, sample.body + "[", "null", "[]"}
		for end := range len(sample.body) {
			bodies = append(bodies, sample.body[:end])
		}
		for _, body := range bodies {
			_, err := newRecorder().send(sample.operation, body)
			require.ErrorAs(t, err, new(*api.Exception), body)
		}
	}
}

func TestBatchWriteLeavesWhatMayBeSentAgain(t *testing.T) {
	send := func(failures map[int]op.Code) (string, error) {
		db := newRecorder()
		db.failures = failures
		return db.send("BatchWriteItem", `{"RequestItems":`+samplePuts+`}`)
	}
	reply, err := send(map[int]op.Code{1: op.Overloaded})
	require.NoError(t, err)
	require.JSONEq(t, `{"UnprocessedItems":{"things":[{"DeleteRequest":{"Key":`+sampleKey+`}}]}}`, reply)

	_, err = send(map[int]op.Code{0: op.Overloaded, 1: op.Overloaded})
	require.True(t, op.Is(err, op.Overloaded), "a batch that did nothing is throttled")
	_, err = send(map[int]op.Code{0: op.Overloaded, 1: op.Internal})
	require.True(t, op.Is(err, op.Internal), "a write that may have happened is not called unprocessed")
}

func TestHeaderOverridesTagOverridesDefault(t *testing.T) {
	for _, c := range []struct {
		byDefault   bool
		tag, header string
		want        bool
	}{
		{false, "", "", false}, {true, "", "", true},
		{false, "strong", "", true}, {true, "eventual", "", false},
		{false, "eventual", "strong", true}, {true, "strong", "eventual", false},
	} {
		db, call := newRecorder(), newCall(`{"TableName":"things","IndexName":"global"}`)
		db.table.Tags = map[string]string{indexReadsTag: c.tag}
		call.Header.Set(indexReadHeader, c.header)
		require.NoError(t, db.operation("Scan", Options{StrongIndexReads: c.byDefault}).Serve(t.Context(), call))
		require.Equal(t, c.want, db.read.Consistent, "%+v", c)
	}
}

func TestBackfillingIndexIsNotRead(t *testing.T) {
	_, err := newRecorder().send("Scan", `{"TableName":"things","IndexName":"filling"}`)
	require.EqualError(t, err, "Cannot read from backfilling global secondary index: filling")
}

func TestDigestFollowsMeaning(t *testing.T) {
	const members = `"TableName":"things","Key":` + sampleKey + `,"UpdateExpression":"SET #a = :a, #b = :b",` +
		`"ExpressionAttributeNames":{"#a":"x","#b":"y"},"ExpressionAttributeValues":{":a":{"N":"5"},":b":{"SS":["p","q"]}}`
	digestOf := func(members string) [16]byte {
		db := newRecorder()
		_, err := db.send("TransactWriteItems", `{"ClientRequestToken":"t","TransactItems":[{"Update":{`+members+`}}]}`)
		require.NoError(t, err)
		return db.tx.Digest
	}
	require.Equal(t, digestOf(members), digestOf(`"ExpressionAttributeValues":{":b":{"SS":["q","p"]},":a":{"N":"5.0"}},
		"ExpressionAttributeNames":{"#b":"y","#a":"x"},"UpdateExpression":"SET #a = :a, #b = :b","Key":{"sk":{"N":"1"},"pk":{"S":"a"}},"TableName":"things"`))
	for from, to := range map[string]string{
		`"N":"5"`: `"N":"6"`, `"N":"1"`: `"N":"2"`, `"x"`: `"z"`, `:a, #b = :b`: `:b, #b = :a`,
		`"Key"`: `"ConditionExpression":"attribute_exists(pk)","Key"`,
	} {
		require.NotEqual(t, digestOf(members), digestOf(strings.Replace(members, from, to, 1)), to)
	}
}

func TestEndlessParametersAreRefused(t *testing.T) {
	entries := make([]string, maxEntries+1)
	for i := range entries {
		entries[i] = fmt.Sprintf(`"%d":{"Exists":false}`, i)
	}
	_, err := newRecorder().send("DeleteItem", `{"TableName":"things","Key":`+sampleKey+`,"Expected":{`+strings.Join(entries, ",")+`}}`)
	require.ErrorContains(t, err, "may not have more than 65536 entries")

	_, err = newRecorder().send("Scan", `{"TableName":"things","FilterExpression":"a = :a",
		"ExpressionAttributeValues":{":a":{"S":"`+strings.Repeat("x", maxBindingsSize)+`"}}}`)
	require.ErrorContains(t, err, "exceeds max size")
}

func FuzzRequest(f *testing.F) {
	for i, sample := range samples {
		f.Add(uint8(i), false, sample.body)
	}
	f.Fuzz(func(t *testing.T, i uint8, ranged bool, body string) {
		db := newRecorder()
		db.table.Ranged = ranged
		reply, err := db.send(samples[int(i)%len(samples)].operation, body)
		if err == nil {
			require.True(t, json.Valid([]byte(body)))
			require.True(t, json.Valid([]byte(reply)), reply)
		} else if op.Is(err, op.Internal) {
			require.ErrorAs(t, err, new(*api.Exception))
		}
	})
}

func BenchmarkRequest(b *testing.B) {
	for _, sample := range samples {
		b.Run(sample.operation, func(b *testing.B) {
			serve, call := newRecorder().operation(sample.operation, Options{}).Serve, newCall(sample.body)
			call.Reply.Grow(4 << 10)
			b.ReportAllocs()
			for b.Loop() {
				call.Reply.Reset()
				if err := serve(b.Context(), call); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
