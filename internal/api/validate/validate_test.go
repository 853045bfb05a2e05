package validate_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/millrace-db/millrace/internal/api/validate"
)

func TestMessages(t *testing.T) {
	var report validate.Report
	require.NoError(t, report.Err())
	report.At("Limit").Range(0, 1, 100)
	report.At("keySchema").Member(0).At("keyType").Enum("X", "HASH", "RANGE")
	report.At("item").Required(false)

	const limit = "Value at 'Limit' failed to satisfy constraint: Member must have value greater than or equal to 1"
	require.EqualError(t, report.First(), "1 validation error detected: "+limit)
	require.EqualError(t, report.Err(), "3 validation errors detected: "+limit+
		"; Value 'X' at 'keySchema.1.member.keyType' failed to satisfy constraint: Member must satisfy enum value set: [HASH, RANGE]"+
		"; Value null at 'item' failed to satisfy constraint: Member must not be null")
}

func TestTableName(t *testing.T) {
	for given, want := range map[string]string{
		"orders": "orders",
		"arn:aws:dynamodb:eu-west-2:000000000000:table/orders": "orders",
		"arn:aws:s3:eu-west-2:000000000000:table/orders":       "arn:aws:s3:eu-west-2:000000000000:table/orders",
	} {
		require.Equal(t, want, validate.TableName(given))
	}
}

func TestPassingChecksAllocateNothing(t *testing.T) {
	require.Zero(t, testing.AllocsPerRun(10, func() {
		var report validate.Report
		report.At("tableName").Table("orders")
		report.At("items").Member(3).At("select").Enum("COUNT", "ALL", "COUNT")
		report.At("items").Count(1, 1, 100, nil)
		if report.Err() != nil {
			t.Fail()
		}
	}))
}
