package items

import (
	"math/bits"
	"strings"

	"github.com/millrace-db/millrace/internal/expr"
	"github.com/millrace-db/millrace/internal/item"
)

// members is a set of a request's members.
type members uint32

// The members, in the order in which DynamoDB's messages list them.
const (
	tableName members = 1 << iota
	indexName
	itemMember
	keyMember
	keysMember
	exclusiveStartKey
	projectionExpression
	updateExpression
	conditionExpression
	filterExpression
	keyConditionExpression
	attributeNames
	attributeValues
	attributesToGet
	attributeUpdates
	expected
	queryFilter
	scanFilter
	conditionalOperator
	keyConditions
	consistentRead
	scanIndexForward
	selectMember
	limit
	segment
	totalSegments
	returnValues
	returnValuesOnFailure
	returnCapacity
	returnMetrics
	clientRequestToken
)

var memberNames = [...]string{
	"TableName", "IndexName", "Item", "Key", "Keys", "ExclusiveStartKey",
	"ProjectionExpression", "UpdateExpression", "ConditionExpression", "FilterExpression", "KeyConditionExpression",
	"ExpressionAttributeNames", "ExpressionAttributeValues",
	"AttributesToGet", "AttributeUpdates", "Expected", "QueryFilter", "ScanFilter", "ConditionalOperator", "KeyConditions",
	"ConsistentRead", "ScanIndexForward", "Select", "Limit", "Segment", "TotalSegments",
	"ReturnValues", "ReturnValuesOnConditionCheckFailure", "ReturnConsumedCapacity", "ReturnItemCollectionMetrics",
	"ClientRequestToken",
}

var memberByName = func() map[string]members {
	byName := make(map[string]members, len(memberNames))
	for i, name := range memberNames {
		byName[name] = 1 << i
	}
	return byName
}()

// The members that several operations share.
const (
	projecting  = projectionExpression | attributeNames
	conditional = tableName | conditionExpression | attributeNames | attributeValues | returnValuesOnFailure
	writing     = conditional | expected | conditionalOperator | returnValues | returnCapacity | returnMetrics
	paging      = tableName | indexName | exclusiveStartKey | projecting | filterExpression | attributeValues |
		attributesToGet | conditionalOperator | consistentRead | selectMember | limit | returnCapacity
)

func (m members) String() string {
	var names []string
	for ; m != 0; m &= m - 1 {
		names = append(names, memberNames[bits.TrailingZeros32(uint32(m))])
	}
	return strings.Join(names, ", ")
}

// request holds the members of a request, or of one entry of a batch or transaction. A member has
// one meaning wherever it appears, so each operation only declares which it accepts.
type request struct {
	given   members
	invalid error // the first value that was readable but not valid

	table, index string
	item         item.Item // Item, Key or ExclusiveStartKey
	keys         []item.Item

	projectionText, updateText, conditionText, keyConditionText string // a filter is a condition
	names                                                       []alias
	values                                                      item.Item
	legacy                                                      *legacy

	consistent, reverse           bool
	selection                     string
	limit, segment, totalSegments int64

	returnValues, returnValuesOnFailure, returnCapacity, returnMetrics string
	token                                                              string

	// What compile makes of the expressions, or of the legacy parameters.
	projection *expr.Projection
	update     *expr.Update
	condition  *expr.Condition
	terms      []expr.Term
}

// alias is an entry of ExpressionAttributeNames.
type alias struct{ key, name string }

// has reports whether any of the members was given.
func (r *request) has(m members) bool { return r.given&m != 0 }

// decode reads a whole body.
func (r *request) decode(body []byte, accepted members) error {
	d := newDecoder(body)
	r.read(&d, accepted)
	return d.finish()
}

func (r *request) read(d *decoder, accepted members) {
	for name := range d.fields {
		r.readMember(d, name, accepted)
	}
}

// readMember reads a member if it is accepted. Like DynamoDB, it ignores any other.
func (r *request) readMember(d *decoder, name []byte, accepted members) {
	m := memberByName[string(name)] & accepted
	r.given |= m
	switch m {
	case 0:
		d.skip()
	case tableName:
		r.table = d.text()
	case indexName:
		r.index = d.text()
	case itemMember, keyMember, exclusiveStartKey:
		r.item = d.item(&r.invalid)
	case keysMember:
		r.readKeys(d)
	case projectionExpression:
		r.projectionText = d.text()
	case updateExpression:
		r.updateText = d.text()
	case conditionExpression, filterExpression:
		r.conditionText = d.text()
	case keyConditionExpression:
		r.keyConditionText = d.text()
	case attributeNames:
		r.readNames(d)
	case attributeValues:
		r.values = d.item(&r.invalid)
	case consistentRead:
		r.consistent = d.boolean()
	case scanIndexForward:
		r.reverse = !d.boolean()
	case selectMember:
		r.selection = d.text()
	case limit:
		r.limit = d.integer()
	case segment:
		r.segment = d.integer()
	case totalSegments:
		r.totalSegments = d.integer()
	case returnValues:
		r.returnValues = d.text()
	case returnValuesOnFailure:
		r.returnValuesOnFailure = d.text()
	case returnCapacity:
		r.returnCapacity = d.text()
	case returnMetrics:
		r.returnMetrics = d.text()
	case clientRequestToken:
		r.token = d.text()
	default:
		r.readLegacy(d, m)
	}
}

func (r *request) readNames(d *decoder) {
	r.names = nil
	for key := range d.fields {
		if d.admit(len(r.names), &r.invalid) {
			r.names = append(r.names, alias{d.own(key), d.text()})
		}
	}
}

// readKeys keeps one key more than a batch may have, which is enough to refuse it.
func (r *request) readKeys(d *decoder) {
	r.keys = nil
	for i := range d.elements {
		if i > maxBatchGets {
			d.skip()
		} else {
			r.keys = append(r.keys, d.item(&r.invalid))
		}
	}
}
