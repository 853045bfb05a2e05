package items

import (
	"context"
	"math"

	"github.com/millrace-db/millrace/internal/api"
	"github.com/millrace-db/millrace/internal/api/validate"
	"github.com/millrace-db/millrace/internal/item"
	"github.com/millrace-db/millrace/internal/op"
	"github.com/millrace-db/millrace/internal/partiql"
)

// partiQLOperations are not marked as writing: each calls BeginWrite if its statements write.
func (s *service) partiQLOperations() []api.Operation {
	return []api.Operation{
		{Target: api.DynamoDB + "ExecuteStatement", Serve: s.executeStatement},
		{Target: api.DynamoDB + "BatchExecuteStatement", Serve: s.batchExecuteStatement},
		{Target: api.DynamoDB + "ExecuteTransaction", Serve: s.executeTransaction},
	}
}

// statement is an ExecuteStatement request, or one statement of a batch or a transaction.
type statement struct {
	request
	text       *string
	parameters []item.Value // nil if none were given
	nextToken  *string
	pageLimit  *int

	parsed *partiql.Statement
	target target
}

func (st *statement) read(d *decoder, accepted members) {
	for name := range d.fields {
		switch paged := accepted&limit != 0; {
		case string(name) == "Statement":
			st.text = new(d.text())
		case string(name) == "Parameters":
			st.readParameters(d)
		case string(name) == "NextToken" && paged:
			st.nextToken = new(d.text())
		case string(name) == "Limit" && paged:
			st.readLimit(d)
		default:
			st.readMember(d, name, accepted)
		}
	}
}

// readLimit takes any JSON number, and drops its fraction.
func (st *statement) readLimit(d *decoder) {
	n, err := d.json.Float64()
	d.fail(err)
	st.pageLimit = new(int(max(math.MinInt32, min(n, math.MaxInt32))))
}

// readParameters keeps more parameters than a statement has room to use, which is enough to refuse it.
func (st *statement) readParameters(d *decoder) {
	st.parameters = make([]item.Value, 0, 4)
	for i := range d.elements {
		if i > partiql.MaxLength {
			d.skip()
		} else {
			st.parameters = append(st.parameters, d.value(&st.invalid))
		}
	}
}

func (st *statement) constrain(at validate.Field) {
	if st.pageLimit != nil {
		at.At("limit").Range(int64(*st.pageLimit), 1, math.MaxInt32)
	}
	st.request.constrain(at, 0)
	if at.At("statement").Required(st.text != nil) {
		at.At("statement").Length(*st.text, 1, partiql.MaxLength)
	}
	if st.parameters != nil {
		at.At("parameters").Count(len(st.parameters), 1, math.MaxInt, nil)
	}
}

// acceptStatements reads a request whose list member holds at most the given number of statements.
func (r *request) acceptStatements(body []byte, accepted members, list statementList) ([]statement, error) {
	var statements []statement
	d := newDecoder(body)
	for name := range d.fields {
		if string(name) != list.name {
			r.readMember(&d, name, accepted)
			continue
		}
		statements = make([]statement, 0, 4)
		for i := range d.elements {
			if i > list.most { // one too many is enough to refuse the request
				d.skip()
				continue
			}
			statements = append(statements, statement{})
			statements[i].read(&d, list.accepted)
		}
	}
	if err := d.finish(); err != nil {
		return nil, err
	}

	var report validate.Report
	r.constrain(report.Request(), 0)
	at := report.At(list.path)
	if at.Required(statements != nil) {
		at.Count(len(statements), 1, list.most, nil)
	}
	for i := range statements {
		statements[i].constrain(at.Member(i))
	}
	return statements, report.Err()
}

// statementList describes the member of a request that lists its statements.
type statementList struct {
	name, path string
	most       int
	accepted   members
}

func (st *statement) parse() (err error) {
	if st.invalid != nil {
		return st.invalid
	}
	if st.parsed, err = partiql.Parse(*st.text, st.parameters); err != nil {
		return err
	}
	var report validate.Report
	report.At("tableName").Table(st.parsed.Table)
	return report.Err()
}

// parseAlone parses a statement that is not part of a transaction.
func (st *statement) parseAlone() error {
	err := st.parse()
	if err == nil && st.parsed.Kind == partiql.Exists {
		return partiql.ErrMisplacedExists
	}
	return err
}

func (st *statement) reads() bool { return st.parsed.Kind == partiql.Select }

func (st *statement) resolve(ctx context.Context, items op.Items) (err error) {
	st.target, err = resolve(ctx, items, st.parsed.Table)
	return err
}

// lowerGet lowers a SELECT that must name one item.
func (st *statement) lowerGet(operation string) (op.Get, error) {
	key, err := st.parsed.Key(st.target.Table)
	if err == nil && !key.Exists() {
		err = item.Invalid("Select statements within " + operation + " must specify the primary key in the where clause.")
	}
	if err != nil {
		return op.Get{}, err
	}
	return newGet(st.target.Table, key, st.consistent)
}

// lowerWrite lowers any statement but a SELECT.
func (st *statement) lowerWrite(metered bool) (op.Write, error) {
	change, err := st.parsed.Change(st.target.Table)
	if err == nil {
		err = checkSize(change.Action, change.Item)
	}
	if err != nil {
		return op.Write{}, err
	}
	st.item, st.update, st.condition = change.Item, change.Update, change.Condition
	write, err := st.write(st.target.Table, change.Action)
	write.WantImages = metered || st.parsed.Returning.Wanted
	return write, err
}

const duplicateMessage = "Duplicate primary key exists in table"

// blame rewords the failure of a statement in a batch or a transaction. The only condition of an
// INSERT is its item's absence, and DynamoDB calls an item that is in use a DuplicateItem.
func (st *statement) blame(code op.Code, message string) (op.Code, string) {
	if code == op.ConditionFailed && st.parsed.Kind == partiql.Insert {
		return op.InUse, duplicateMessage
	}
	return code, message
}

func (s *service) executeStatement(ctx context.Context, call *api.Call) error {
	var st statement
	d := newDecoder(call.Body)
	st.read(&d, consistentRead|limit|returnCapacity|returnValuesOnFailure)
	if err := d.finish(); err != nil {
		return err
	}
	var report validate.Report
	st.constrain(report.Request())
	if err := report.Err(); err != nil {
		return err
	}
	if err := st.parseAlone(); err != nil {
		return err
	}
	meter, run := newMeter(st.returnCapacity), s.runWrite
	if st.reads() {
		run = s.runSelect
	}
	result, err := run(ctx, call, &st, &meter)
	if err != nil {
		return err
	}

	w := &call.Reply
	w.ObjStart()
	itemsField(w, "Items", result.items)
	if result.nextToken != "" {
		field(w, "NextToken")
		w.Str(result.nextToken)
	}
	meter.writeOne(w)
	w.ObjEnd()
	return nil
}

// rows is the result of an ExecuteStatement.
type rows struct {
	items     []item.Item
	nextToken string
}

func (s *service) runWrite(ctx context.Context, call *api.Call, st *statement, meter *meter) (rows, error) {
	if err := call.BeginWrite(); err != nil {
		return rows{}, err
	}
	if st.nextToken != nil {
		return rows{}, partiql.ErrForeignToken
	}
	if err := st.resolve(ctx, s.db); err != nil {
		return rows{}, err
	}
	write, err := st.lowerWrite(meter.on())
	if err != nil {
		return rows{}, err
	}
	outcome, err := s.db.Write(ctx, write)
	if op.Is(err, op.ConditionFailed) && st.parsed.Kind == partiql.Insert {
		err = &api.Exception{Name: "DuplicateItemException", Message: duplicateMessage}
	}
	if err != nil {
		return rows{}, err
	}
	meter.write(st.target, outcome)
	return rows{items: []item.Item{st.parsed.Returned(outcome)}}, nil
}
