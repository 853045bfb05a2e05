package items

import (
	"errors"

	"github.com/millrace-db/millrace/internal/api/validate"
	"github.com/millrace-db/millrace/internal/item"
	"github.com/millrace-db/millrace/internal/op"
	"github.com/millrace-db/millrace/internal/schema"
)

// DynamoDB's limits on a transaction.
const (
	maxTransactItems = 100
	maxTransactBytes = 4 << 20
)

const errRepeatedItem = item.Invalid("Transaction request cannot include multiple operations on one item")

// stepKind is one of the structures that an element of TransactItems may hold.
type stepKind struct {
	name, path         string
	action             op.Action
	required, optional members
}

// step is an element of TransactItems.
type step struct {
	request
	kind  *stepKind
	kinds int // how many structures were given
}

// acceptSteps reads a transaction's request, and checks the constraints on all its members.
func (r *request) acceptSteps(body []byte, accepted members, kinds []stepKind) ([]step, error) {
	var steps []step
	d := newDecoder(body)
	for name := range d.fields {
		if string(name) != "TransactItems" {
			r.readMember(&d, name, accepted)
			continue
		}
		steps = make([]step, 0, 4)
		for i := range d.elements {
			if i > maxTransactItems { // one too many is enough to refuse the request
				d.skip()
				continue
			}
			steps = append(steps, step{})
			steps[i].readKind(&d, kinds)
		}
	}
	if err := d.finish(); err != nil {
		return nil, err
	}

	var report validate.Report
	r.constrain(report.Request(), 0)
	at := report.At("transactItems")
	if at.Required(steps != nil) {
		at.Count(len(steps), 1, maxTransactItems, nil)
	}
	for i := range steps {
		if kind := steps[i].kind; kind != nil {
			steps[i].constrain(at.Member(i).At(kind.path), kind.required)
		} else if len(kinds) == 1 {
			at.Member(i).At(kinds[0].path).Required(false)
		}
	}
	return steps, report.Err()
}

func (s *step) readKind(d *decoder, kinds []stepKind) {
fields:
	for name := range d.fields {
		for i := range kinds {
			if kind := &kinds[i]; kind.name == string(name) {
				*s = step{kind: kind, kinds: s.kinds + 1}
				s.read(d, kind.required|kind.optional)
				continue fields
			}
		}
		d.skip()
	}
}

func checkTransactionSize(size int) error {
	if size > maxTransactBytes {
		return item.Invalidf("Transaction payload size cannot exceed 4MB. Payload Size: %d", size)
	}
	return nil
}

// refusals holds the reasons to cancel a transaction before it runs. It is nil while there is none.
type refusals []op.Reason

// add records why the i'th of n steps cannot run.
func (r *refusals) add(i, n int, err error) {
	if *r == nil {
		*r = make(refusals, n)
	}
	(*r)[i] = op.Reason{Failed: true, Code: op.Invalid, Message: err.Error()}
}

func (r *refusals) err() error {
	if *r == nil {
		return nil
	}
	return &op.Error{Code: op.Canceled, Reasons: *r}
}

// cancels reports whether a step's error cancels its transaction, and does not refuse the request.
func cancels(err error) bool {
	_, mismatch := errors.AsType[schema.Mismatch](err)
	return mismatch
}
