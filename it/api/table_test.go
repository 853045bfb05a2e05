package api_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
	"github.com/stretchr/testify/require"

	"github.com/millrace-db/millrace/it/harness"
)

func capacityUnits(read, write int64) *types.ProvisionedThroughput {
	return &types.ProvisionedThroughput{ReadCapacityUnits: &read, WriteCapacityUnits: &write}
}

func TestTableLifecycle(t *testing.T) {
	t.Parallel()
	db, ctx := connect(t), t.Context()
	in := harness.Definition("pk:S sk:N", harness.GSI("wide", "z:S,y:N x:B,sk:N", "note"), harness.LSI("near", "pk:S l:S", "KEYS_ONLY"))
	in.DeletionProtectionEnabled, in.TableClass = new(true), types.TableClassStandardInfrequentAccess
	in.OnDemandThroughput = &types.OnDemandThroughput{MaxReadRequestUnits: new(int64(7))}
	in.GlobalSecondaryIndexes[0].WarmThroughput = &types.WarmThroughput{ReadUnitsPerSecond: new(int64(13_000))}
	created, err := db.CreateTable(ctx, in)
	require.NoError(t, err)
	require.Equal(t, types.TableStatusCreating, created.TableDescription.TableStatus)
	_, err = db.CreateTable(ctx, in)
	harness.RequireError(t, err, "ResourceInUseException", "Table already exists: "+*in.TableName)

	elsewhere := "arn:aws:dynamodb:ap-south-1:999999999999:table/" + *in.TableName
	described, err := db.DescribeTable(ctx, &dynamodb.DescribeTableInput{TableName: &elsewhere})
	require.NoError(t, err)
	table, wide := described.Table, described.Table.GlobalSecondaryIndexes[0]
	require.Equal(t, types.TableStatusActive, table.TableStatus)
	require.Equal(t, created.TableDescription.TableId, table.TableId)
	require.Equal(t, "arn:aws:dynamodb:"+db.Options().Region+":123456789012:table/"+*in.TableName, *table.TableArn)
	require.Equal(t, in.AttributeDefinitions, table.AttributeDefinitions)
	require.Equal(t, in.KeySchema, table.KeySchema)
	require.Equal(t, in.OnDemandThroughput, table.OnDemandThroughput)
	require.Equal(t, in.TableClass, table.TableClassSummary.TableClass)
	require.Equal(t, in.LocalSecondaryIndexes[0].Projection, table.LocalSecondaryIndexes[0].Projection)
	require.Equal(t, in.GlobalSecondaryIndexes[0].KeySchema, wide.KeySchema)
	require.Equal(t, in.GlobalSecondaryIndexes[0].Projection, wide.Projection)
	require.Equal(t, types.TableStatusActive, table.WarmThroughput.Status)
	require.Equal(t, types.IndexStatusActive, wide.WarmThroughput.Status)
	require.EqualValues(t, 13_000, *wide.WarmThroughput.ReadUnitsPerSecond)
	require.Nil(t, table.SSEDescription)

	_, err = db.DeleteTable(ctx, &dynamodb.DeleteTableInput{TableName: in.TableName})
	harness.RequireError(t, err, "ValidationException", "protected against deletion")
	_, err = db.UpdateTable(ctx, &dynamodb.UpdateTableInput{TableName: in.TableName, DeletionProtectionEnabled: new(false)})
	require.NoError(t, err)
	deleted, err := db.DeleteTable(ctx, &dynamodb.DeleteTableInput{TableName: in.TableName})
	require.NoError(t, err)
	require.Equal(t, types.TableStatusDeleting, deleted.TableDescription.TableStatus)
	_, err = db.DescribeTable(ctx, &dynamodb.DescribeTableInput{TableName: in.TableName})
	harness.RequireError(t, err, "ResourceNotFoundException", "Table: "+*in.TableName+" not found")
}

func TestTableCounts(t *testing.T) {
	t.Parallel()
	tb := connect(t).NewTable("pk:S", harness.GSI("by_g", "g:S"))
	tb.Put(Item{"pk": S("a"), "g": S("x")}, Item{"pk": S("b")})
	harness.Eventually(t, func() error {
		table := tb.Describe()
		if items, entries := *table.ItemCount, *table.GlobalSecondaryIndexes[0].ItemCount; items != 2 || entries != 1 || *table.TableSizeBytes != 8 {
			return fmt.Errorf("%d items of %d bytes, and %d index entries", items, *table.TableSizeBytes, entries)
		}
		return nil
	})
}

func TestTableListing(t *testing.T) {
	t.Parallel()
	db, prefix := connect(t), harness.TableName()
	for _, suffix := range []string{".b", ".a", ".C"} {
		db.NewTable("pk:S", func(in *dynamodb.CreateTableInput) { in.TableName = new(prefix + suffix) })
	}
	page, err := db.ListTables(t.Context(), &dynamodb.ListTablesInput{ExclusiveStartTableName: new(prefix + "."), Limit: new(int32(2))})
	require.NoError(t, err)
	require.Equal(t, []string{prefix + ".C", prefix + ".a"}, page.TableNames)
	page, err = db.ListTables(t.Context(), &dynamodb.ListTablesInput{ExclusiveStartTableName: page.LastEvaluatedTableName})
	require.NoError(t, err)
	require.Equal(t, prefix+".b", page.TableNames[0])
	require.JSONEq(t, `{"TableNames":[]}`, db.Call("ListTables", `{"ExclusiveStartTableName":"zzzzzzzzzz"}`).Body)
}

func TestTableDefinitionsRefused(t *testing.T) {
	t.Parallel()
	db, name := connect(t), harness.TableName()
	key := func(parts ...string) string {
		for i, part := range parts {
			attribute, role, _ := strings.Cut(part, ":")
			parts[i] = fmt.Sprintf(`{"AttributeName":%q,"KeyType":%q}`, attribute, role)
		}
		return `"KeySchema":[` + strings.Join(parts, ",") + "]"
	}
	attributes := func(parts ...string) string {
		return strings.NewReplacer("KeySchema", "AttributeDefinitions", "KeyType", "AttributeType").Replace(key(parts...))
	}
	index := func(kind, key, projection string) string {
		return fmt.Sprintf(`"%sSecondaryIndexes":[{"IndexName":"idx",%s,"Projection":{"ProjectionType":%s}}]`, kind, key, projection)
	}
	tag := func(key, value string) string { return fmt.Sprintf(`"Tags":[{"Key":%q,"Value":%q}]`, key, value) }
	valid := fmt.Sprintf(`"TableName":%q,"BillingMode":"PAY_PER_REQUEST",%s,%s`, name, attributes("a:S", "b:S"), key("a:HASH", "b:RANGE"))
	five := attributes("a:S", "b:S", "c:S", "d:S", "e:S") + ","

	for _, c := range [][2]string{
		{`"TableName":null`, "The parameter 'TableName' is required"},
		{`"TableName":"😀😀"`, "1 validation error detected: Value '😀😀' at 'tableName' failed to satisfy constraint: Member must satisfy regular"},
		{`"KeySchema":[null],"TableClass":"FAST"`, "3 validation errors detected: Value null at 'keySchema.1.member.attributeName'"},
		{`"BillingMode":null`, "must both be specified when BillingMode is PROVISIONED"},
		{`"ProvisionedThroughput":{"ReadCapacityUnits":1,"WriteCapacityUnits":1}`, "Neither ReadCapacityUnits nor"},
		{`"OnDemandThroughput":{"MaxReadRequestUnits":0}`, "outside of valid range"},
		{`"WarmThroughput":{"WriteUnitsPerSecond":3999}`, "lower than initial throughput for OnDemand"},
		{attributes("a:S", "b:S", "a:N"), "Attribute Name is duplicated: a"},
		{key("a:HASH"), "does not exactly match"},
		{key("a:HASH", "c:RANGE"), "Keys: [a, c], AttributeDefinitions: [a, b]"},
		{key("a:RANGE", "b:HASH"), "The first KeySchemaElement is not a HASH"},
		{key("a:HASH", "b:HASH"), "The second KeySchemaElement is not a RANGE"},
		{five + index("Global", key("c:HASH"), `"ALL"`), "Some AttributeDefinitions are not used"},
		{five + index("Global", key("c:HASH", "d:RANGE", "e:HASH"), `"ALL"`), "must precede"},
		{five + index("Global", key("a:HASH", "b:HASH", "c:HASH", "d:HASH", "e:HASH"), `"ALL"`), "maximum allowed number of HASH"},
		{index("Global", key("b:HASH"), `"INCLUDE"`), "NonKeyAttributes is not specified"},
		{index("Global", key("b:HASH"), `"KEYS_ONLY","NonKeyAttributes":["x"]`), "ProjectionType is KEYS_ONLY, but"},
		{index("Local", key("b:HASH", "a:RANGE"), `"ALL"`), "same leading hash key"},
		{`"StreamSpecification":{"StreamEnabled":true}`, "UpdateViewType is required"},
		{`"ResourcePolicy":"{}"`, "Millrace does not support resource policies"},
		{`"VectorIndexes":[{}]`, "Millrace does not support vector indexes"},
		{`"SSESpecification":{"Enabled":true,"KMSMasterKeyId":"alias/mine"}`, "SSESpecification cannot be used"},
		{`"SSESpecification":{"Enabled":true}`, "SSESpecification cannot be used"},
		{attributes("a:S", "b:L"), "Member must satisfy enum value set: [B, N, S]"},
		{attributes("a:L", "b:S") + "," + tag("millrace:list-keys", "true"), "Only a RANGE key"},
		{tag("millrace:partitioning", "ranged"), "must be hash or range"},
		{tag("millrace:partition", "range"), "Unknown tag"},
		{tag("millrace:scatter-indexes", "absent"), "not a global secondary index"},
		{`"Tags":[` + strings.Repeat("{},", 400_000) + "{}]", "cannot exceed"},
	} {
		var request, change map[string]json.RawMessage
		require.NoError(t, json.Unmarshal([]byte("{"+valid+"}"), &request))
		require.NoError(t, json.Unmarshal([]byte("{"+c[0]+"}"), &change))
		maps.Copy(request, change)
		body, err := json.Marshal(request)
		require.NoError(t, err)
		reply := db.Call("CreateTable", string(body))
		require.Contains(t, reply.Body, "#ValidationException")
		require.Contains(t, reply.Body, c[1])
	}
	require.Equal(t, 200, db.Call("CreateTable", "{"+valid+"}").Status, "a refused request must create nothing")
	require.Equal(t, 200, db.Call("DeleteTable", "{"+valid+"}").Status)
}

// updater returns a function that updates the table and returns its new description.
func updater(t *testing.T, db *harness.Client, tb *harness.Table) func(dynamodb.UpdateTableInput) (*types.TableDescription, error) {
	return func(in dynamodb.UpdateTableInput) (*types.TableDescription, error) {
		in.TableName = tb.Name
		out, err := db.UpdateTable(t.Context(), &in)
		if err != nil {
			return nil, err
		}
		return out.TableDescription, nil
	}
}

func TestTableBilling(t *testing.T) {
	t.Parallel()
	db := connect(t)
	tb := db.NewTable("pk:S", harness.GSI("by_g", "g:S"))
	update := updater(t, db, tb)
	in := dynamodb.UpdateTableInput{BillingMode: types.BillingModeProvisioned, ProvisionedThroughput: capacityUnits(5, 6)}
	_, err := update(in)
	harness.RequireError(t, err, "ValidationException", "must be specified for index: by_g")
	require.Equal(t, types.BillingModePayPerRequest, tb.Describe().BillingModeSummary.BillingMode)

	in.GlobalSecondaryIndexUpdates = []types.GlobalSecondaryIndexUpdate{
		{Update: &types.UpdateGlobalSecondaryIndexAction{IndexName: new("by_g"), ProvisionedThroughput: capacityUnits(1, 2)}},
	}
	table, err := update(in)
	require.NoError(t, err)
	require.Equal(t, types.BillingModeProvisioned, table.BillingModeSummary.BillingMode)
	require.EqualValues(t, 2, *table.GlobalSecondaryIndexes[0].ProvisionedThroughput.WriteCapacityUnits)
	_, err = update(dynamodb.UpdateTableInput{ProvisionedThroughput: capacityUnits(5, 6)})
	harness.RequireError(t, err, "ValidationException", "will not change")
	table, err = update(dynamodb.UpdateTableInput{ProvisionedThroughput: capacityUnits(4, 6)})
	require.NoError(t, err)
	require.NotNil(t, table.ProvisionedThroughput.LastDecreaseDateTime)
	require.Nil(t, table.ProvisionedThroughput.LastIncreaseDateTime)

	table, err = update(dynamodb.UpdateTableInput{BillingMode: types.BillingModePayPerRequest})
	require.NoError(t, err)
	require.Zero(t, *table.ProvisionedThroughput.ReadCapacityUnits)
	require.Zero(t, *table.GlobalSecondaryIndexes[0].ProvisionedThroughput.ReadCapacityUnits)
}

func TestTableIndexChanges(t *testing.T) {
	t.Parallel()
	db := connect(t)
	tb := db.NewTable("pk:S")
	update := updater(t, db, tb)
	wanted := harness.Definition("unused:S", harness.GSI("by_g", "g:S pk:N"))
	index := wanted.GlobalSecondaryIndexes[0]
	create := dynamodb.UpdateTableInput{GlobalSecondaryIndexUpdates: []types.GlobalSecondaryIndexUpdate{
		{Create: &types.CreateGlobalSecondaryIndexAction{IndexName: index.IndexName, KeySchema: index.KeySchema, Projection: index.Projection}},
	}}
	create.AttributeDefinitions = wanted.AttributeDefinitions[:2]
	_, err := update(create)
	harness.RequireError(t, err, "ValidationException", "not defined in AttributeDefinitions")

	create.AttributeDefinitions = wanted.AttributeDefinitions
	table, err := update(create)
	require.NoError(t, err)
	require.Equal(t, types.IndexStatusCreating, table.GlobalSecondaryIndexes[0].IndexStatus)
	kept := harness.Definition("pk:S g:S").AttributeDefinitions // pk keeps its type, and unused is dropped
	require.Equal(t, kept, table.AttributeDefinitions)
	tb.WaitActive()
	_, err = update(create)
	harness.RequireError(t, err, "ValidationException", "already exists")

	drop := dynamodb.UpdateTableInput{GlobalSecondaryIndexUpdates: []types.GlobalSecondaryIndexUpdate{
		{Delete: &types.DeleteGlobalSecondaryIndexAction{IndexName: index.IndexName}},
	}}
	table, err = update(drop)
	require.NoError(t, err)
	require.Equal(t, types.IndexStatusDeleting, table.GlobalSecondaryIndexes[0].IndexStatus)
	require.Equal(t, kept[:1], tb.Describe().AttributeDefinitions)
	_, err = update(drop)
	harness.RequireError(t, err, "ResourceNotFoundException", "Index by_g")
}

func TestTableStreamSetting(t *testing.T) {
	t.Parallel()
	db := connect(t)
	update := updater(t, db, db.NewTable("pk:S"))
	on := dynamodb.UpdateTableInput{StreamSpecification: &types.StreamSpecification{StreamEnabled: new(true), StreamViewType: types.StreamViewTypeKeysOnly}}
	off := dynamodb.UpdateTableInput{StreamSpecification: &types.StreamSpecification{StreamEnabled: new(false)}}
	_, err := update(off)
	harness.RequireError(t, err, "ValidationException", "has no stream to disable")
	first, err := update(on)
	require.NoError(t, err)
	require.Equal(t, on.StreamSpecification, first.StreamSpecification)
	require.Equal(t, *first.TableArn+"/stream/"+*first.LatestStreamLabel, *first.LatestStreamArn)
	_, err = update(on)
	harness.RequireError(t, err, "ValidationException", "already has an enabled stream")

	disabled, err := update(off)
	require.NoError(t, err)
	require.Nil(t, disabled.StreamSpecification)
	require.Equal(t, first.LatestStreamArn, disabled.LatestStreamArn)
	second, err := update(on)
	require.NoError(t, err)
	require.Greater(t, *second.LatestStreamLabel, *first.LatestStreamLabel)
}
