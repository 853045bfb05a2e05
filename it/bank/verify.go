package bank

import (
	"github.com/aws/aws-sdk-go-v2/feature/dynamodb/attributevalue"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
	"github.com/stretchr/testify/require"

	"github.com/millrace-db/millrace/it/harness"
)

// Verify requires that nothing is locked, that the ledger holds each committed transfer once and no aborted one,
// that it explains the balances, and that indexes and streams match the tables. The crew must have stopped.
func (b *Bank) Verify(client *harness.Client) {
	b.t.Helper()
	b.freeze(client)
	ledger := map[string]entry{}
	want := make([]account, accounts)
	for id := range want {
		want[id] = account{ID: id, Balance: opening}
	}
	for _, e := range scan[entry](b, b.Ledger.Via(client)) {
		ledger[e.Token] = e
		want[e.Payer].Balance -= e.Amount
		want[e.Payee].Balance += e.Amount
		want[e.Payer].Moves++
		want[e.Payee].Moves++
	}
	for _, tr := range b.transfers {
		got, found := ledger[tr.Token]
		delete(ledger, tr.Token)
		if tr.fate == aborted {
			require.False(b.t, found, "%+v was canceled, yet is in the ledger", tr.entry)
		} else if found || tr.fate == committed {
			require.Equal(b.t, tr.entry, got, "a transfer was lost or repeated")
		}
	}
	require.Empty(b.t, ledger, "transfers that no one made")
	require.ElementsMatch(b.t, want, scan[account](b, b.Accounts.Via(client)), "the ledger does not explain the balances")

	b.Accounts.Via(client).RequireIndexesMatch()
	b.Ledger.Via(client).RequireIndexesMatch()
	entries := len(b.Ledger.Via(client).Items())
	require.Equal(b.t, 2*accounts+2*entries, b.followers[0].RequireMatch(client), "changes of accounts")
	require.Equal(b.t, entries, b.followers[1].RequireMatch(client), "changes of the ledger")
	b.t.Logf("transfers: %d committed, %d aborted, %d of unknown outcome",
		len(b.entries(committed)), len(b.entries(aborted)), len(b.entries(unknown)))
}

// freeze changes every account in one transaction, which shows that none is locked. It also fails the condition of
// any abandoned transfer that is still on its way.
func (b *Bank) freeze(client *harness.Client) {
	b.t.Helper()
	in := &dynamodb.TransactWriteItemsInput{ClientRequestToken: b.Accounts.Name}
	for id := range accounts {
		in.TransactItems = append(in.TransactItems, types.TransactWriteItem{Update: &types.Update{
			TableName: b.Accounts.Name, Key: accountKey(id),
			UpdateExpression: new("SET frozen = :yes"), ExpressionAttributeValues: harness.Item{":yes": harness.Bool(true)},
		}})
	}
	harness.Eventually(b.t, func() error {
		_, err := client.TransactWriteItems(b.t.Context(), in)
		return err
	})
}

func scan[Row any](b *Bank, table *harness.Table) (rows []Row) {
	b.t.Helper()
	require.NoError(b.t, attributevalue.UnmarshalListOfMaps(table.Items(), &rows))
	return rows
}
