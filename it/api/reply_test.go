package api_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	h "github.com/millrace-db/millrace/it/harness"
)

// Each 1e125 counts as three bytes of its item, and is spelled with 126 digits.
func TestRepliesOfSeveralItemsAreBounded(t *testing.T) {
	t.Parallel()
	db := h.Connect(t, h.Serve(t).URL())
	table := *db.NewTable("pk:N").Name
	var gets, checks, statements []string
	for n := range 4 {
		require.Equal(t, http.StatusOK, db.Call("PutItem", fmt.Sprintf(`{"TableName":%q,"Item":{"pk":{"N":"%d"},"a":{"L":[%s{"N":"1"}]}}}`,
			table, n, strings.Repeat(`{"N":"1e125"},`, 100_000))).Status)
		gets = append(gets, fmt.Sprintf(`{"Get":{"TableName":%q,"Key":{"pk":{"N":"%d"}}}}`, table, n))
		checks = append(checks, fmt.Sprintf(`{"ConditionCheck":{"TableName":%q,"Key":{"pk":{"N":"%d"}},`+
			`"ConditionExpression":"attribute_not_exists(pk)","ReturnValuesOnConditionCheckFailure":"ALL_OLD"}}`, table, n))
		statements = append(statements, fmt.Sprintf(`{"Statement":"SELECT * FROM \"%s\" WHERE pk = %d"}`, table, n))
	}
	const complaint = "more than 32 MB of JSON"
	for operation, request := range map[string]string{
		"TransactGetItems":   `{"TransactItems":[` + strings.Join(gets, ",") + `]}`,
		"ExecuteTransaction": `{"TransactStatements":[` + strings.Join(statements, ",") + `]}`,
	} {
		reply := db.Call(operation, request)
		require.Equal(t, http.StatusBadRequest, reply.Status)
		require.Contains(t, reply.Body, complaint)
	}
	for operation, request := range map[string]string{
		"BatchExecuteStatement": `{"Statements":[` + strings.Join(statements, ",") + `]}`,
		"TransactWriteItems":    `{"TransactItems":[` + strings.Join(checks, ",") + `]}`,
	} {
		reply := db.Call(operation, request).Body
		require.Equal(t, [2]int{3, 1}, [2]int{strings.Count(reply, `"Item"`), strings.Count(reply, complaint)}, operation)
	}
}
