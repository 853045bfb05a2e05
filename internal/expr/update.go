package expr

import (
	"cmp"
	"iter"
	"slices"

	"github.com/millrace-db/millrace/internal/item"
)

// Verb is what an Action does to the value at its path.
type Verb byte

// The verbs.
const (
	Set Verb = iota
	Remove
	Add    // to a number or a set; the legacy parameters also add to a list
	Delete // from a set
)

var verbNames = [...]string{Set: "SET", Remove: "REMOVE", Add: "ADD", Delete: "DELETE"}

func (v Verb) String() string { return verbNames[v] }

// Action changes one path. Remove has no operand, and that of Add and Delete is a Literal.
type Action struct {
	Verb    Verb
	Path    Path
	Operand Node
}

func (a Action) location() Path { return a.Path }

// Update changes parts of an item. All operands and list indexes refer to the item as it was.
type Update struct {
	Actions []Action
	Legacy  bool // from AttributeUpdates, which differs in one error and in Creates
}

// Creates reports whether the update makes an item that does not exist. All do but AttributeUpdates
// that only delete.
func (u *Update) Creates() bool {
	return u == nil || !u.Legacy || len(u.Actions) == 0 ||
		slices.ContainsFunc(u.Actions, func(a Action) bool { return a.Verb != Remove && a.Verb != Delete })
}

const (
	errInvalidPath    item.Invalid = "The document path provided in the update expression is invalid for update"
	errMissingOperand item.Invalid = "The provided expression refers to an attribute that does not exist in the item"
	errOperandType    item.Invalid = "An operand in the update expression has an incorrect data type"
	errLegacyType     item.Invalid = "Type mismatch for attribute to update"
	errTooLarge       item.Invalid = "Item size to update has exceeded the maximum allowed size"
)

// maxWritten stops an update that copies a large value many times before it fills memory. No value
// is encoded in eight times its size, so the result would have been too large anyway.
const maxWritten = 8 * item.MaxSize

// Add includes one more action, whose path must be disjoint from the others.
func (u *Update) Add(action Action) (err error) {
	u.Actions, err = insertDisjoint(u.Actions, action)
	return err
}

// Attributes yields the top-level attributes that the update changes, perhaps repeatedly.
func (u *Update) Attributes() iter.Seq[string] {
	return func(yield func(string) bool) {
		if u != nil {
			yieldAttributes(u.Actions, yield)
		}
	}
}

// Touched returns the parts of an item at the update's paths, or an absent item if there are none.
// Of the old item that is UPDATED_OLD, and of the new one UPDATED_NEW.
func (u *Update) Touched(it item.Item) item.Item {
	if u == nil {
		return nil
	}
	return item.Item(project(item.Value(it), u.Actions, 0))
}

// Apply returns the updated item, or an item.Invalid. A nil update changes nothing. The caller
// checks the result's size.
func (u *Update) Apply(it item.Item) (item.Item, error) {
	if u == nil || len(u.Actions) == 0 {
		return it, nil
	}
	e := editor{original: it, mismatch: errOperandType}
	if u.Legacy {
		e.mismatch = errLegacyType
	}
	updated := e.editMap(it, u.Actions, 0)
	if e.err != nil {
		return nil, e.err
	}
	return updated, nil
}

// editor applies one update to one item. After its first error its results mean nothing.
type editor struct {
	original item.Item
	mismatch item.Invalid
	written  int
	err      error
}

func (e *editor) fail(err error) item.Value {
	e.err = cmp.Or(e.err, err)
	return nil
}

// edit returns what becomes of v, which the actions reach after depth steps.
func (e *editor) edit(v item.Value, actions []Action, depth int) item.Value {
	switch first := &actions[0]; {
	case e.err != nil:
		return nil
	case len(first.Path) == depth:
		return e.act(first, v)
	case v.Type() == item.Map && !first.Path[depth].isIndex():
		return item.Value(e.editMap(item.Item(v), actions, depth))
	case v.Type() == item.List && first.Path[depth].isIndex():
		return e.editList(v, actions, depth)
	default:
		e.act(first, nil) // a bad operand is reported ahead of a bad path
		return e.fail(errInvalidPath)
	}
}

func (e *editor) editMap(m item.Item, actions []Action, depth int) item.Item {
	room := len(m)
	for i := range actions {
		room += len(actions[i].Path[depth].Name) + min(len(actions[i].Operand.Value), 1024) + 16
	}
	edited := emptyMap(room)
	editNext := func(old item.Value) {
		step, group, rest := cutGroup(actions, depth)
		if v := e.edit(old, group, depth+1); len(v) > 0 {
			edited = edited.Append([]byte(step.Name), v)
		}
		actions = rest
	}
	for name, value := range m.All() {
		for len(actions) > 0 && actions[0].Path[depth].Name < string(name) {
			editNext(nil)
		}
		if len(actions) > 0 && actions[0].Path[depth].Name == string(name) {
			editNext(value)
		} else {
			edited = edited.Append(name, value)
		}
	}
	for len(actions) > 0 {
		editNext(nil)
	}
	return edited
}

// editList appends, in order of index, whatever is set beyond the end of the list.
func (e *editor) editList(list item.Value, actions []Action, depth int) item.Value {
	elements := slices.Collect(list.Elements())
	for length := len(elements); len(actions) > 0; {
		step, group, rest := cutGroup(actions, depth)
		if step.Index < length {
			elements[step.Index] = e.edit(elements[step.Index], group, depth+1)
		} else {
			elements = append(elements, e.edit(nil, group, depth+1))
		}
		actions = rest
	}
	return item.NewList(slices.DeleteFunc(elements, func(v item.Value) bool { return len(v) == 0 }))
}

func (e *editor) act(a *Action, old item.Value) item.Value {
	var v item.Value
	switch operand := a.Operand.Value; {
	case a.Verb == Set:
		v = e.evaluate(&a.Operand)
	case a.Verb == Remove, a.Verb == Delete && old == nil:
		return nil
	case old == nil:
		v = operand
	case old.Type() != operand.Type():
		return e.fail(e.mismatch)
	case a.Verb == Delete:
		return difference(old, operand)
	default:
		v = e.sum(old, operand)
	}
	if e.written += len(v); e.written > maxWritten {
		return e.fail(errTooLarge)
	}
	if len(a.Path)-1+v.Depth() > item.MaxDepth {
		return e.fail(item.ErrTooDeep)
	}
	return v
}

func (e *editor) sum(a, b item.Value) item.Value {
	switch a.Type() {
	case item.Number:
		return e.checked(item.Add(a, b))
	case item.List:
		return slices.Concat(a, b.Bytes())
	default:
		return item.NewSet(a.Type(), slices.AppendSeq(slices.Collect(a.Elements()), b.Elements()))
	}
}

// difference is absent if no member is left, since there are no empty sets.
func difference(set, unwanted item.Value) item.Value {
	sorted := slices.Collect(unwanted.Elements())
	members := slices.DeleteFunc(slices.Collect(set.Elements()), func(member item.Value) bool {
		_, found := slices.BinarySearchFunc(sorted, member, item.Compare)
		return found
	})
	if len(members) == 0 {
		return nil
	}
	return item.NewSet(set.Type(), members)
}

func (e *editor) checked(v item.Value, err error) item.Value {
	if err != nil {
		return e.fail(err)
	}
	return v
}

func (e *editor) evaluate(n *Node) item.Value {
	switch n.Op {
	case IfNotExists:
		if v := n.Args[0].leaf(e.original); v != nil {
			return v
		}
		return e.evaluate(&n.Args[1])
	case ListAppend:
		return e.appendElements(item.NewList(nil), n)
	case Plus, Minus:
		a, b := e.evaluate(&n.Args[0]), e.evaluate(&n.Args[1])
		if a.Type() != item.Number || b.Type() != item.Number {
			return e.fail(errOperandType)
		}
		if n.Op == Minus {
			return e.checked(item.Subtract(a, b))
		}
		return e.checked(item.Add(a, b))
	default:
		if v := n.leaf(e.original); v != nil {
			return v
		}
		return e.fail(errMissingOperand)
	}
}

// appendElements copies each element once, however deeply calls of list_append are nested.
func (e *editor) appendElements(list item.Value, n *Node) item.Value {
	switch {
	case e.err != nil:
		return nil
	case n.Op == ListAppend:
		return e.appendElements(e.appendElements(list, &n.Args[0]), &n.Args[1])
	case n.Op == IfNotExists && n.Args[0].leaf(e.original) == nil:
		return e.appendElements(list, &n.Args[1])
	}
	more := e.evaluate(n)
	if more.Type() != item.List {
		return e.fail(errOperandType)
	}
	if len(list)+len(more) > maxWritten {
		return e.fail(errTooLarge)
	}
	return append(list, more.Bytes()...)
}
