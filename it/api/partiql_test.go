package api_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
	"github.com/stretchr/testify/require"

	"github.com/millrace-db/millrace/it/harness"
)

// partiQL runs statements in which $T stands for one table.
type partiQL struct {
	*harness.Table
	t  *testing.T
	db *harness.Client
}

func newPartiQL(t *testing.T, key string, options ...harness.TableOption) partiQL {
	db := connect(t)
	return partiQL{db.NewTable(key, options...), t, db}
}

func (q partiQL) text(statement string) *string {
	return new(strings.ReplaceAll(statement, "$T", `"`+*q.Name+`"`))
}

func (q partiQL) try(statement string, parameters ...harness.Value) (*dynamodb.ExecuteStatementOutput, error) {
	return q.db.ExecuteStatement(q.t.Context(), &dynamodb.ExecuteStatementInput{
		Statement: q.text(statement), Parameters: parameters, ReturnConsumedCapacity: types.ReturnConsumedCapacityIndexes,
	})
}

func (q partiQL) run(statement string, parameters ...harness.Value) *dynamodb.ExecuteStatementOutput {
	q.t.Helper()
	out, err := q.try(statement, parameters...)
	require.NoError(q.t, err, statement)
	return out
}

func (q partiQL) refuses(statement, code, message string) {
	q.t.Helper()
	_, err := q.try(statement)
	harness.RequireError(q.t, err, code, message)
}

// pages walks a consistent SELECT, and spells each page as its items' ids and its cost.
func (q partiQL) pages(statement string, limit int32) string {
	q.t.Helper()
	var pages []string
	in := dynamodb.ExecuteStatementInput{
		Statement: q.text(statement), Limit: &limit, ConsistentRead: new(true), ReturnConsumedCapacity: types.ReturnConsumedCapacityTotal,
	}
	for len(pages) == 0 || in.NextToken != nil {
		out, err := q.db.ExecuteStatement(q.t.Context(), &in)
		require.NoError(q.t, err, statement)
		require.Less(q.t, len(pages), 100, statement)
		page := ""
		for _, it := range out.Items {
			page += it["id"].(*types.AttributeValueMemberS).Value + " "
		}
		pages, in.NextToken = append(pages, fmt.Sprintf("%s(%v)", page, *out.ConsumedCapacity.CapacityUnits)), out.NextToken
	}
	return strings.Join(pages, " ")
}

// fill puts the items a1 to c3.
func (q partiQL) fill() {
	for _, pk := range []string{"a", "b", "c"} {
		for sk := 1; sk <= 3; sk++ {
			q.Put(Item{"pk": S(pk), "sk": N(sk), "id": S(fmt.Sprint(pk, sk)), "g": N(sk), "l": N(-sk)})
		}
	}
}

func TestPartiQLWrites(t *testing.T) {
	t.Parallel()
	q := newPartiQL(t, "pk:S sk:N")
	const where = " WHERE pk = 'it''s' AND sk = 1"
	q.refuses("UPDATE $T SET n = 1"+where, "ConditionalCheckFailedException", "")
	require.Empty(t, q.run("DELETE FROM $T"+where+" AND n = 9 RETURNING ALL OLD *").Items)

	out := q.run(`INSERT INTO $T VALUE {'pk': ?, 'sk': 1, 'n': .5e1, 'doc': {'tags': <<'x'>>, 'l': [?]}}`, S("it's"), B("\x00"))
	require.Equal(t, []Item{}, out.Items)
	require.Equal(t, new(1.0), out.ConsumedCapacity.CapacityUnits)
	q.refuses(`INSERT INTO $T VALUE {'pk': 'it''s', 'sk': 1}`, "DuplicateItemException", "Duplicate primary key exists in table")
	q.refuses(`INSERT INTO $T VALUE {'pk': 'b'}`, "ValidationException", "Missing the key sk")
	q.refuses("UPDATE $T SET sk = 2"+where, "ValidationException", "Cannot update attribute sk")
	q.refuses("DELETE FROM $T WHERE pk = 'it''s'", "ValidationException", "mandatory equality on all key attributes")
	q.refuses("DELETE FROM $T"+where+" AND n = 9", "ConditionalCheckFailedException", "")
	q.refuses("EXISTS(SELECT * FROM $T"+where+" AND n = 5)", "ValidationException", "only be used in ExecuteTransaction")
	q.refuses("DELETE FROM no_such_table"+where, "ResourceNotFoundException", "Requested resource not found")

	out = q.run("UPDATE $T SET n = n + 1 SET doc.tags = set_add(doc.tags, ?) REMOVE doc.l"+where+" AND n = 5 RETURNING MODIFIED NEW *", SS("y"))
	harness.RequireItems(t, []Item{{"n": N(6), "doc": M(Item{"tags": SS("x", "y")})}}, out.Items)
	stored := q.Items()
	harness.RequireItems(t, stored, q.run("DELETE FROM $T"+where+" RETURNING ALL OLD *").Items)
	require.Len(t, stored, 1)
	require.Empty(t, q.Items())
}

func TestPartiQLPagesThroughKeyRanges(t *testing.T) {
	t.Parallel()
	q := newPartiQL(t, "pk:S sk:N")
	q.fill()
	for where, want := range map[string]string{
		"pk = 'a' AND sk = 2":                                          "a2 (1)",
		"pk = 'a' AND sk = 2 AND g = 1":                                "(1)",
		"pk = 'a' AND sk <= 2":                                         "a1 a2 (1)",
		"pk = 'a' AND sk IN [3, 0, 1, 9]":                              "a1 a3 (3) (1)",
		"pk = 'a' AND g <> 2":                                          "a1 (1) a3 (1)",
		"pk IN ['a', 'c'] AND sk BETWEEN 1 AND 3":                      "a1 a2 (1) a3 c1 (2) c2 c3 (1)",
		"pk IN ['a', 'c'] AND sk >= 1 ORDER BY pk DESC, sk DESC":       "c3 c2 (1) c1 a3 (2) a2 a1 (1)",
		"pk = 'b' AND NOT sk = 1 OR pk = 'b' AND sk = 2":               "b2 (1) b3 (1)",
		"pk = 'b' AND (sk = 1 OR sk BETWEEN 2 AND 3) ORDER BY sk DESC": "b3 b2 (1) b1 (1)",
	} {
		require.Equal(t, want, q.pages("SELECT id FROM $T WHERE "+where, 2), where)
	}
	scanned := q.pages("SELECT * FROM $T WHERE g = 2", 2)
	require.ElementsMatch(t, []string{"a2", "b2", "c2"}, strings.Fields(strings.ReplaceAll(scanned, "(1)", "")))

	first, err := q.db.ExecuteStatement(t.Context(), &dynamodb.ExecuteStatementInput{Statement: q.text("SELECT * FROM $T"), Limit: new(int32(1))})
	require.NoError(t, err)
	_, err = q.db.ExecuteStatement(t.Context(), &dynamodb.ExecuteStatementInput{Statement: q.text("SELECT pk FROM $T"), NextToken: first.NextToken})
	harness.RequireError(t, err, "ValidationException", "NextToken does not match request")
}

func TestPartiQLEndsAPageAtOneMegabyte(t *testing.T) {
	t.Parallel()
	q := newPartiQL(t, "id:S")
	for _, id := range []string{"a", "b", "c", "d"} {
		q.Put(Item{"id": S(id), "pad": S(strings.Repeat("x", 399<<10))})
	}
	require.Equal(t, "a b c (300) d (100)", q.pages("SELECT id FROM $T WHERE id IN ['a', 'b', 'c', 'd']", 100))
}

func TestPartiQLReadsOnlyItsSpanOfARangedTable(t *testing.T) {
	t.Parallel()
	q := newPartiQL(t, "pk:S sk:N", harness.Tag("millrace:partitioning", "range"))
	q.fill()
	require.Equal(t, "b1 b2 b3 (1)", q.pages("SELECT id FROM $T WHERE pk > 'a' AND pk < 'c'", 4))
}

func TestPartiQLReadsIndexes(t *testing.T) {
	t.Parallel()
	q := newPartiQL(t, "pk:S sk:N", harness.GSI("by_g", "g:N pk:S", "KEYS_ONLY"), harness.LSI("by_l", "pk:S l:N", "KEYS_ONLY"))
	q.fill()
	out := q.run("SELECT * FROM $T.by_g WHERE g = 2 AND pk >= 'b' ORDER BY pk DESC")
	harness.RequireItems(t, []Item{{"pk": S("c"), "sk": N(2), "g": N(2)}, {"pk": S("b"), "sk": N(2), "g": N(2)}}, out.Items)
	require.Equal(t, new(0.5), out.ConsumedCapacity.GlobalSecondaryIndexes["by_g"].CapacityUnits)
	require.Empty(t, q.run("SELECT * FROM $T.by_g WHERE id = 'a1'").Items)
	require.Equal(t, "a3 a2 (3) a1 (2)", q.pages("SELECT id FROM $T.by_l WHERE pk = 'a'", 2))

	q.refuses("SELECT l, id FROM $T.by_g", "ValidationException", "Global secondary index by_g does not project [l, id]")
	q.refuses("SELECT * FROM $T.by_l WHERE pk = 'a' AND g = 1", "ValidationException", "does not project one or more filter attributes: [g]")
	q.refuses("SELECT * FROM $T.other", "ValidationException", "The table does not have the specified index")
}

func TestPartiQLBatchMembersFailAlone(t *testing.T) {
	t.Parallel()
	q := newPartiQL(t, "pk:S")
	q.Put(Item{"pk": S("a"), "n": N(1)}, Item{"pk": S("b"), "n": N(1)})
	batch := func(statements ...string) (responses []string, err error) {
		var in dynamodb.BatchExecuteStatementInput
		for _, s := range statements {
			in.Statements = append(in.Statements, types.BatchStatementRequest{Statement: q.text(s), ConsistentRead: new(true)})
		}
		out, err := q.db.BatchExecuteStatement(t.Context(), &in)
		if err != nil {
			return nil, err
		}
		for _, r := range out.Responses {
			if r.Error != nil {
				responses = append(responses, string(r.Error.Code))
			} else {
				responses = append(responses, harness.Format(r.Item))
			}
		}
		return responses, nil
	}
	got, err := batch("INSERT INTO $T VALUE {'pk': 'a'}", "UPDATE $T SET n = 2 WHERE pk = 'b' RETURNING MODIFIED NEW *",
		"UPDATE $T SET n = 2 WHERE pk = 'c'", "DELETE FROM no_such_table WHERE pk = 'a'", "nonsense")
	require.NoError(t, err)
	two := harness.Format(Item{"n": N(2)})
	require.Equal(t, []string{"DuplicateItem", two, "ConditionalCheckFailed", "ResourceNotFound", "ValidationError"}, got)

	got, err = batch("SELECT * FROM $T", "SELECT n FROM $T WHERE pk = 'b'", "SELECT * FROM $T WHERE pk = 'c'")
	require.NoError(t, err)
	require.Equal(t, []string{"ValidationError", two, harness.Format(nil)}, got)

	_, err = batch("SELECT * FROM $T WHERE pk = 'a'", "DELETE FROM $T WHERE pk = 'b'")
	harness.RequireError(t, err, "ValidationException", "Read and write requests together")
	_, err = batch("DELETE FROM $T WHERE pk = 'b'", "DELETE FROM $T WHERE pk = 'b'")
	harness.RequireError(t, err, "ValidationException", "contains duplicates")
	require.Len(t, q.Items(), 2)
}

func TestPartiQLTransactions(t *testing.T) {
	t.Parallel()
	q := newPartiQL(t, "pk:S")
	q.Put(Item{"pk": S("a"), "n": N(5)}, Item{"pk": S("gate"), "open": Bool(true)})
	transact := func(token string, statements ...string) (*dynamodb.ExecuteTransactionOutput, error) {
		in := dynamodb.ExecuteTransactionInput{ClientRequestToken: new(fmt.Sprint(token, (*q.Name)[max(0, len(*q.Name)-24):]))}
		for _, s := range statements {
			in.TransactStatements = append(in.TransactStatements, types.ParameterizedStatement{Statement: q.text(s)})
		}
		return q.db.ExecuteTransaction(t.Context(), &in)
	}
	transfer := []string{
		`EXISTS(SELECT * FROM $T WHERE pk = 'gate' AND "open" = true)`,
		"UPDATE $T SET n = n - 2 WHERE pk = 'a' AND n >= 2",
		"INSERT INTO $T VALUE {'pk': 'b', 'n': 2}",
	}
	for range 2 { // the second is a replay
		_, err := transact("first", transfer...)
		require.NoError(t, err)
	}
	_, err := transact("first", transfer[:2]...)
	harness.RequireError(t, err, "IdempotentParameterMismatchException", "")

	_, err = transact("second", transfer...)
	var canceled *types.TransactionCanceledException
	require.ErrorAs(t, err, &canceled)
	require.Contains(t, canceled.ErrorMessage(), "[None, None, DuplicateItem]")

	out, err := transact("read", "SELECT n FROM $T WHERE pk = 'a'", "SELECT * FROM $T WHERE pk = 'none'", "SELECT n FROM $T WHERE pk = 'b'")
	require.NoError(t, err)
	require.Equal(t, []types.ItemResponse{{Item: Item{"n": N(3)}}, {}, {Item: Item{"n": N(2)}}}, out.Responses)

	for message, statements := range map[string][]string{
		"does not support both read and write":        {"SELECT * FROM $T WHERE pk = 'b'", transfer[1]},
		"TransactStatements[1]: RETURNING clause":     {transfer[0], transfer[1] + " RETURNING ALL NEW *"},
		"TransactStatements[0]: EXISTS() must":        {"EXISTS(SELECT * FROM $T WHERE pk = 'a')"},
		"TransactStatements[0]: Select statements":    {"SELECT * FROM $T WHERE pk = 'a' AND n = 3"},
		"cannot include multiple operations on one i": {transfer[1], transfer[1]},
	} {
		_, err := transact("refused", statements...)
		harness.RequireError(t, err, "ValidationException", message)
	}
}
