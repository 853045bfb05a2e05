package tables

import (
	"strings"
	"unicode/utf16"

	"github.com/millrace-db/millrace/internal/api/validate"
	"github.com/millrace-db/millrace/internal/item"
)

// account is the AWS account in every ARN that Millrace makes.
const account = "123456789012"

func arn(service, region, resource string) string {
	partition := "aws"
	if strings.HasPrefix(region, "cn-") {
		partition = "aws-cn"
	} else if strings.HasPrefix(region, "us-gov-") {
		partition = "aws-us-gov"
	}
	return strings.Join([]string{"arn", partition, service, region, account, resource}, ":")
}

// ARN returns a table's ARN. Those of its backups, exports and imports extend it.
func ARN(region, table string) string { return arn("dynamodb", region, "table/"+table) }

// indexARN returns an index's ARN.
func indexARN(region, table, index string) string { return ARN(region, table) + "/index/" + index }

// StreamARN returns a stream's ARN.
func StreamARN(region, table, label string) string { return ARN(region, table) + "/stream/" + label }

// SplitARN returns the table and the ID in the ARN of something of the given kind ("stream",
// "backup" and so on) that belongs to a table, whatever its region and account.
func SplitARN(arn, kind string) (table, id string, ok bool) {
	resource := validate.TableName(arn)
	table, id, ok = strings.Cut(resource, "/"+kind+"/")
	return table, id, ok && resource != arn && id != "" && validate.MatchesNamePattern(table)
}

// Name checks the TableName of an operation on definitions, which may be an ARN, and returns the name.
func Name(nameOrARN *string) (string, error) {
	if nameOrARN == nil {
		return "", item.Invalid("The parameter 'TableName' is required but was not present in the request")
	}
	var report validate.Report
	name, field := validate.TableName(*nameOrARN), report.At("tableName")
	// Unlike the operations on items, these count UTF-16 units and report the length first.
	field.Count(utf16Length(name), validate.MinName, validate.MaxName, func() string { return name })
	if !validate.MatchesNamePattern(name) {
		field.Fail(name, validate.NamePattern)
	}
	return name, report.Err()
}

func utf16Length(s string) (units int) {
	for _, r := range s {
		units += utf16.RuneLen(r)
	}
	return units
}

// constrainName checks the required name of an index.
func constrainName(field validate.Field, name *string) {
	if field.Required(name != nil) {
		field.Name(*name)
	}
}

// constrainText checks a required string.
func constrainText(field validate.Field, text *string, least, most int) {
	if field.Required(text != nil) {
		field.Length(*text, least, most)
	}
}

// constrainEnum checks an optional choice.
func constrainEnum(field validate.Field, value *string, allowed ...string) {
	if value != nil {
		field.Enum(*value, allowed...)
	}
}

// valueOf returns what p points to, or the zero value.
func valueOf[T any](p *T) (value T) {
	if p != nil {
		value = *p
	}
	return value
}
