package api_test

import (
	"flag"
	"fmt"
	"hash/crc32"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
	"github.com/stretchr/testify/require"

	"github.com/millrace-db/millrace/it/harness"
)

var (
	modelSeed  = flag.Uint64("model.seed", 1, "seed of TestModel")
	modelSteps = flag.Int("model.steps", 300, "requests per table in TestModel")
)

// TestModel sends random requests to a table and to a map, and requires the same answers.
func TestModel(t *testing.T) {
	t.Parallel()
	// The letters are the types of the attributes pk, sk, a and b.
	for i, kinds := range []string{"SSNB", "NBSS", "BNBN"} {
		t.Run(kinds, func(t *testing.T) {
			m := newModel(t, uint64(i), kinds)
			m.run(m.key("pk sk"),
				harness.LSI("local", m.key("pk a")),
				harness.LSI("local_include", m.key("pk b"), "score"),
				harness.GSI("global", m.key("a b")),
				harness.GSI("hash_only", m.key("b"), "KEYS_ONLY"),
				harness.GSI("inverted", m.key("sk pk"), "score"),
				harness.GSI("multi_hash", m.key("a,b sk")),
				harness.GSI("multi_sort", m.key("b a,sk"), "KEYS_ONLY"),
			)
		})
	}
	t.Run("no sort key", func(t *testing.T) {
		m := newModel(t, 3, "SNSN")
		m.domains["pk"] = modelDomain(m.random, 'S', 60)
		m.run(m.key("pk"), harness.GSI("global", m.key("a b")))
	})
}

// model is a table, and the map that says what the table must hold.
type model struct {
	t       *testing.T
	db      *harness.Client
	table   *harness.Table
	indexes []harness.Index // The table's own key comes first.
	items   map[string]Item // By formatted key.

	random  *rand.Rand
	kinds   map[string]byte
	domains map[string][]harness.Value // The values of each attribute, few enough to collide often.
	request string                     // The latest, for the failure report.
}

func newModel(t *testing.T, stream uint64, kinds string) *model {
	stream += uint64(crc32.ChecksumIEEE([]byte(deployment.Name()))) // each deployment gets other requests
	m := &model{
		t: t, db: connect(t), items: map[string]Item{},
		random:  rand.New(rand.NewPCG(*modelSeed, stream)),
		kinds:   map[string]byte{"pk": kinds[0], "sk": kinds[1], "a": kinds[2], "b": kinds[3], "score": 'N'},
		domains: map[string][]harness.Value{"score": {N(-1), N(0), N(1), N(2), N(10)}},
	}
	m.domains["pk"] = modelDomain(m.random, kinds[0], 5)
	m.domains["sk"] = modelDomain(m.random, kinds[1], 20)
	m.domains["a"] = modelDomain(m.random, kinds[2], 4)
	m.domains["b"] = modelDomain(m.random, kinds[3], 4)
	return m
}

// key adds the types to a key such as "a,b sk".
func (m *model) key(names string) string {
	for name, kind := range m.kinds {
		names = strings.ReplaceAll(names, name, fmt.Sprintf("%s:%c", name, kind))
	}
	return names
}

func (m *model) run(key string, indexes ...harness.TableOption) {
	m.table = m.db.NewTable(key, indexes...)
	m.indexes = m.table.Indexes()
	step := 0
	m.t.Cleanup(func() {
		if m.t.Failed() {
			m.t.Logf("-model.seed=%d, step %d: %s", *modelSeed, step, m.request)
		}
	})
	for range 60 {
		m.put()
	}
	actions := []func(){m.put, m.put, m.update, m.update, m.delete, m.get, m.query, m.query, m.query, m.query}
	for step = range *modelSteps {
		if step%25 == 0 {
			m.scan()
		} else {
			modelPick(m.random, actions)()
		}
	}
	harness.RequireItemsInAnyOrder(m.t, m.sortedItems(), m.table.Items())
	m.table.RequireIndexesMatch()
}

func (m *model) sortedItems() []Item {
	var items []Item
	for _, key := range slices.Sorted(maps.Keys(m.items)) {
		items = append(items, m.items[key])
	}
	return items
}

func (m *model) value(attribute string) harness.Value {
	return modelPick(m.random, m.domains[attribute])
}

func (m *model) randomKey() Item {
	key := Item{}
	for _, name := range m.indexes[0].Key {
		key[name] = m.value(name)
	}
	return key
}

func (m *model) put() {
	key := m.randomKey()
	item := maps.Clone(key)
	item["extra"] = L(N(m.random.IntN(1000)), M(Item{"set": SS("x", "y")}))
	for _, name := range []string{"a", "b", "score"} {
		if m.random.IntN(5) > 0 {
			item[name] = m.value(name)
		}
	}
	m.write("PutItem "+harness.Format(item), key, item, func(condition *string, values Item) (Item, error) {
		out, err := m.db.PutItem(m.t.Context(), &dynamodb.PutItemInput{
			TableName: m.table.Name, Item: item, ReturnValues: types.ReturnValueAllOld,
			ConditionExpression: condition, ExpressionAttributeValues: modelOrNil(values),
		})
		if err != nil {
			return nil, err
		}
		return out.Attributes, nil
	})
}

func (m *model) update() {
	key := m.randomKey()
	item := maps.Clone(key)
	maps.Copy(item, m.items[harness.Format(key)])
	names := []string{"a", "b", "score"}
	m.random.Shuffle(len(names), func(i, j int) { names[i], names[j] = names[j], names[i] })
	update := fmt.Sprintf("SET %s = :new", names[0])
	item[names[0]] = m.value(names[0])
	if m.random.IntN(3) == 0 {
		update += " REMOVE " + names[1]
		delete(item, names[1])
	}
	m.write("UpdateItem to "+harness.Format(item), key, item, func(condition *string, values Item) (Item, error) {
		values[":new"] = item[names[0]]
		out, err := m.db.UpdateItem(m.t.Context(), &dynamodb.UpdateItemInput{
			TableName: m.table.Name, Key: key, UpdateExpression: &update, ReturnValues: types.ReturnValueAllOld,
			ConditionExpression: condition, ExpressionAttributeValues: values,
		})
		if err != nil {
			return nil, err
		}
		return out.Attributes, nil
	})
}

func (m *model) delete() {
	key := m.randomKey()
	m.write("DeleteItem "+harness.Format(key), key, nil, func(condition *string, values Item) (Item, error) {
		out, err := m.db.DeleteItem(m.t.Context(), &dynamodb.DeleteItemInput{
			TableName: m.table.Name, Key: key, ReturnValues: types.ReturnValueAllOld,
			ConditionExpression: condition, ExpressionAttributeValues: modelOrNil(values),
		})
		if err != nil {
			return nil, err
		}
		return out.Attributes, nil
	})
}

// write sends a write, sometimes under a condition, and applies it to the map if it should succeed.
func (m *model) write(request string, key, next Item, send func(condition *string, values Item) (old Item, err error)) {
	values := Item{}
	condition := m.maybePredicate(values)
	m.request = fmt.Sprintf("%s if %q with %s", request, condition.text, harness.Format(values))
	id := harness.Format(key)
	old, err := send(condition.expression(), values)
	if !condition.holds(m.items[id]) {
		harness.RequireError(m.t, err, "ConditionalCheckFailedException", "")
		return
	}
	require.NoError(m.t, err)
	harness.RequireItem(m.t, m.items[id], old)
	if next == nil {
		delete(m.items, id)
	} else {
		m.items[id] = next
	}
}

func (m *model) get() {
	key := m.randomKey()
	m.request = "GetItem " + harness.Format(key)
	harness.RequireItem(m.t, m.items[harness.Format(key)], m.table.Get(key))
}

func modelPick[E any](random *rand.Rand, choices []E) E { return choices[random.IntN(len(choices))] }

// modelOrNil leaves out an empty map of values, which DynamoDB refuses.
func modelOrNil(values Item) Item {
	if len(values) == 0 {
		return nil
	}
	return values
}
