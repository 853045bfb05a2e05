package items

import (
	"math"
	"unicode/utf8"

	"github.com/millrace-db/millrace/internal/api/validate"
	"github.com/millrace-db/millrace/internal/expr"
	"github.com/millrace-db/millrace/internal/item"
)

const (
	maxSegments     = 1_000_000
	maxTokenLength  = 36
	maxBindingsSize = 2 << 20
)

// accept reads a request that names one table, and checks its members' constraints.
func (r *request) accept(body []byte, accepted members) error {
	if err := r.decode(body, accepted); err != nil {
		return err
	}
	var report validate.Report
	required := accepted & (tableName | itemMember | keyMember)
	if r.given&required|tableName == required {
		// With nothing else missing, a bad table name is reported alone.
		if err := r.checkTableName(accepted); err != nil {
			return err
		}
	}
	if accepted&updateExpression != 0 && r.has(keyMember) {
		// UpdateItem reports one failure, and looks at ReturnValues first.
		r.constrainReturnValues(report.Request())
		r.constrain(report.Request(), required)
		return report.First()
	}
	r.constrain(report.Request(), required)
	return report.Err()
}

// checkTableName reports the first constraint that the name breaks. UpdateItem reports them all.
func (r *request) checkTableName(accepted members) error {
	var report validate.Report
	name := validate.TableName(r.table)
	if n := utf8.RuneCountInString(name); n > 0 && accepted&updateExpression == 0 {
		report.At("tableName").Length(name, validate.MinName, validate.MaxName)
	}
	if err := report.Err(); err != nil {
		return err
	}
	r.constrainTable(report.At("tableName"))
	return report.Err()
}

func (r *request) constrainTable(at validate.Field) {
	switch {
	case !at.Required(r.has(tableName)):
	case r.table == "":
		at.Length(r.table, 1, validate.MaxName)
	default:
		at.Table(r.table)
	}
}

// constrain checks each member on its own, in the order in which DynamoDB reports them.
func (r *request) constrain(at validate.Field, required members) {
	if r.has(clientRequestToken) {
		at.At("clientRequestToken").Length(r.token, 1, maxTokenLength)
	}
	if r.has(returnCapacity) {
		at.At("returnConsumedCapacity").Enum(r.returnCapacity, "INDEXES", "TOTAL", "NONE")
	}
	if required&tableName != 0 {
		r.constrainTable(at.At("tableName"))
	}
	if r.has(indexName) {
		at.At("indexName").Name(r.index)
	}
	if r.has(selectMember) {
		at.At("select").Enum(r.selection, selectSpecific, selectCount, selectAll, selectProjected)
	}
	r.constrainReturnValues(at)
	if r.has(returnValuesOnFailure) {
		at.At("returnValuesOnConditionCheckFailure").Enum(r.returnValuesOnFailure, allOld, none)
	}
	if r.has(returnMetrics) {
		at.At("returnItemCollectionMetrics").Enum(r.returnMetrics, "SIZE", "NONE")
	}
	if r.has(limit) {
		at.At("Limit").Range(r.limit, 1, math.MaxInt32)
	}
	if r.has(totalSegments) {
		at.At("TotalSegments").Range(r.totalSegments, 1, maxSegments)
	}
	if r.has(segment) {
		at.At("Segment").Range(r.segment, 0, maxSegments-1)
	}
	if r.legacy != nil {
		r.constrainLegacy(at)
	}
	for missing := required &^ (r.given | tableName); missing != 0; missing &= missing - 1 {
		name := (missing & -missing).String()
		at.At(string(name[0]|0x20) + name[1:]).Required(false)
	}
}

func (r *request) constrainReturnValues(at validate.Field) {
	if r.has(returnValues) {
		at.At("returnValues").Enum(r.returnValues, allNew, updatedOld, allOld, none, updatedNew)
	}
}

// enveloped words an error as a failed constraint, as some operations do with their own checks.
func enveloped(err error) error {
	var report validate.Report
	if err != nil {
		report.Add(err.Error())
	}
	return report.Err()
}

const (
	valueExpressions = updateExpression | conditionExpression | filterExpression | keyConditionExpression
	expressions      = valueExpressions | projectionExpression
)

// compile checks the request's values, and parses its expressions or legacy parameters.
func (r *request) compile() error {
	if err := checkStyle(r.given); err != nil {
		return err
	}
	if r.invalid != nil {
		return r.invalid
	}
	switch {
	case r.has(attributeNames) && len(r.names) == 0:
		return item.Invalid("ExpressionAttributeNames must not be empty")
	case r.has(attributeValues) && r.values.Len() == 0:
		return item.Invalid("ExpressionAttributeValues must not be empty")
	}
	if r.legacy != nil {
		if err := r.compileLegacy(); err != nil {
			return err
		}
	}
	if r.has(expressions) {
		return r.compileExpressions()
	}
	return nil
}

// checkStyle refuses a mixture of expressions and legacy parameters.
func checkStyle(given members) error {
	old := given & legacyMembers
	if given&keyConditionExpression == 0 {
		old &^= keyConditions // it is older than KeyConditionExpression but not than the other expressions
	}
	switch {
	case old != 0 && given&expressions != 0:
		return item.Invalidf("Can not use both expression and non-expression parameters in the same request: "+
			"Non-expression parameters: {%s} Expression parameters: {%s}", old, given&expressions)
	case given&attributeNames != 0 && given&expressions == 0:
		return item.Invalid("ExpressionAttributeNames can only be specified when using expressions")
	case given&attributeValues != 0 && given&valueExpressions == 0:
		return item.Invalid("ExpressionAttributeValues can only be specified when using expressions")
	}
	return nil
}

func (r *request) compileExpressions() error {
	size := r.values.Size()
	for _, a := range r.names {
		size += len(a.key) + len(a.name)
	}
	if size > maxBindingsSize {
		return item.Invalid("Combined size of ExpressionAttributeNames and ExpressionAttributeValues exceeds max size")
	}
	var bindings expr.Bindings
	for _, a := range r.names {
		bindings.AddName(a.key, a.name)
	}
	for key, value := range r.values.All() {
		bindings.AddValue(string(key), value)
	}
	err := bindings.Check()
	if err == nil && r.has(updateExpression) {
		r.update, err = bindings.Update(r.updateText)
	}
	if err == nil && r.has(conditionExpression) {
		r.condition, err = bindings.Condition(r.conditionText)
	}
	if err == nil && r.has(keyConditionExpression) {
		r.terms, err = bindings.KeyCondition(r.keyConditionText)
	}
	if err == nil && r.has(filterExpression) {
		r.condition, err = bindings.Filter(r.conditionText)
	}
	if err == nil && r.has(projectionExpression) {
		r.projection, err = bindings.Projection(r.projectionText)
	}
	if err != nil {
		return err
	}
	return bindings.CheckUsed()
}
