package console_test

import (
	"errors"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
	"github.com/stretchr/testify/require"

	"github.com/millrace-db/millrace/it/harness"
)

func TestTableFromCreationToDeletion(t *testing.T) {
	db := connect(t)
	name := harness.TableName()
	p := open(t, db.Endpoint, "")
	p.click("Create table")
	p.fill("Table name", name)
	p.fill("Partition key", "player")
	p.fill("Sort key", "match")
	p.choose("Type of Sort key", "Number")
	p.click("Add local index")
	p.fill("Index name", "by_day")
	p.fill("Index sort attribute", "day")
	p.submit("Create table")
	tb := db.Table(name)
	tb.WaitActive()
	item := Item{"player": S("ada"), "match": N(1), "day": S("monday"), "game": S("chess"), "region": S("eu")}
	tb.Put(item)

	p.click("Indexes and settings")
	p.click("Add global index")
	p.fill("Index name", "by_game")
	p.fill("Index partition attribute", "game")
	p.click("Add partition attribute")
	p.fill("Index partition attribute", "region")
	p.submit("Add index")
	p.seeColumn("Status", "Active", "Active")
	p.seeColumn("Partition key", "player S", "game S region S")
	harness.RequireItems(t, []Item{item}, tb.IndexItems("by_game"))

	p.click("Turn on time to live")
	p.fill("Expiry attribute", "until")
	p.submit("Turn on")
	p.see("Items expire at the time in until")
	p.seeFocusOn("Turn off time to live")
	p.click("Turn on stream")
	p.choose("Each record holds", "Keys only")
	p.submit("Turn on")
	tb.WaitActive()
	require.Equal(t, types.StreamViewTypeKeysOnly, tb.Describe().StreamSpecification.StreamViewType)

	p.click("Delete by_game")
	confirmDeletion(p, "index", "by_game")
	p.seeColumn("Name", "by_day")
	tb.WaitActive()

	p.click("Delete table")
	confirmDeletion(p, "table", name)
	harness.Eventually(t, func() error {
		if _, err := db.DescribeTable(t.Context(), &dynamodb.DescribeTableInput{TableName: &name}); err == nil {
			return errors.New("the table is still there")
		}
		return nil
	})
}

// A real backfill of a test's size is over before the page could show it.
func TestBackfillShowsItsSlowestRange(t *testing.T) {
	p := open(t, connect(t).Endpoint, "")
	require.Equal(t, "Backfilling250 of about 1,000 items", evaluate[string](p, `
		import('/millrace/console/tables/indexes.js').then(({ indexesCard }) => {
			const KeySchema = [{ AttributeName: 'k', KeyType: 'HASH' }];
			const index = { IndexName: 'i', IndexStatus: 'CREATING', KeySchema, Projection: { ProjectionType: 'ALL' } };
			const table = { ItemCount: 1000, KeySchema, AttributeDefinitions: [], GlobalSecondaryIndexes: [index] };
			const ranges = [900, 250].map(Backfilled => ({ Index: 'i', Holders: [{ State: 'building', Backfilled }] }));
			return indexesCard(table, ranges).querySelector('.backfill').textContent;
		})`))
}

// confirmDeletion requires that nothing short of the whole name will do.
func confirmDeletion(p *page, noun, name string) {
	p.t.Helper()
	field, action := "Type the "+noun+"’s name to confirm", "Delete "+noun
	p.value(field)
	require.True(p.t, p.disabled(action))
	p.fill(field, name[:len(name)-1])
	p.press("\r")
	require.True(p.t, p.disabled(action))
	p.fill(field, name)
	p.submit(action)
}
