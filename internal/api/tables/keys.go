package tables

import (
	"fmt"
	"slices"
	"strings"

	"github.com/millrace-db/millrace/internal/api/validate"
	"github.com/millrace-db/millrace/internal/item"
	"github.com/millrace-db/millrace/internal/schema"
)

const (
	hashKey  = "HASH"
	rangeKey = "RANGE"

	maxAttributeName = 255
)

// AttributeDefinition gives a key attribute's type.
type AttributeDefinition struct{ AttributeName, AttributeType *string }

// Attributes is a request's or a table's AttributeDefinitions.
type Attributes []AttributeDefinition

func (as Attributes) constrain(field validate.Field, listKeys bool) {
	for i, a := range as {
		constrainText(field.Member(i).At("attributeName"), a.AttributeName, 1, maxAttributeName)
		kind := field.Member(i).At("attributeType")
		if kind.Required(a.AttributeType != nil) && (!listKeys || *a.AttributeType != item.List.String()) {
			kind.Enum(*a.AttributeType, "B", "N", "S")
		}
	}
}

func (as Attributes) names() []string {
	names := make([]string, len(as))
	for i, a := range as {
		names[i] = *a.AttributeName
	}
	return names
}

func (as Attributes) checkDistinct() error {
	if name, found := duplicate(as.names()); found {
		return item.Invalid("Attribute Name is duplicated: " + name)
	}
	return nil
}

func duplicate(names []string) (string, bool) {
	seen := make(map[string]bool, len(names))
	for _, name := range names {
		if seen[name] {
			return name, true
		}
		seen[name] = true
	}
	return "", false
}

// list spells names as DynamoDB's messages do, leaving out those that no valid request could hold.
func list(names []string) string {
	const most = 200
	return "[" + strings.Join(names[:min(len(names), most)], ", ") + "]"
}

// keyAttributes returns each attribute that keys the table or an index, in the order declared.
func keyAttributes(table *schema.Table) []schema.KeyAttribute {
	all := table.Key.All()
	for _, x := range table.Indexes {
		for _, a := range x.Key.All() {
			if !slices.Contains(all, a) {
				all = append(all, a)
			}
		}
	}
	order := table.Settings.Attributes
	slices.SortStableFunc(all, func(a, b schema.KeyAttribute) int {
		return slices.Index(order, a.Name) - slices.Index(order, b.Name)
	})
	return all
}

func attributesOf(table *schema.Table) Attributes {
	var as Attributes
	for _, a := range keyAttributes(table) {
		as = append(as, AttributeDefinition{new(a.Name), new(a.Type.String())})
	}
	return as
}

// KeyElement gives an attribute's role in a key.
type KeyElement struct{ AttributeName, KeyType *string }

// KeySchema is a key as it is on the wire.
type KeySchema []KeyElement

// describeKey returns a key's wire form.
func describeKey(key schema.KeySchema) KeySchema {
	var elements KeySchema
	for _, a := range key.Hash {
		elements = append(elements, KeyElement{new(a.Name), new(hashKey)})
	}
	for _, a := range key.Range {
		elements = append(elements, KeyElement{new(a.Name), new(rangeKey)})
	}
	return elements
}

// constrain checks a key of up to most elements.
func (k KeySchema) constrain(field validate.Field, most int) {
	if !field.Required(k != nil) {
		return
	}
	field.Count(len(k), 1, most, func() string {
		elements := make([]string, len(k))
		for i, e := range k {
			elements[i] = fmt.Sprintf("KeySchemaElement(attributeName=%s, keyType=%s)", valueOf(e.AttributeName), valueOf(e.KeyType))
		}
		return list(elements)
	})
	for i, e := range k {
		constrainText(field.Member(i).At("attributeName"), e.AttributeName, 1, maxAttributeName)
		if role := field.Member(i).At("keyType"); role.Required(e.KeyType != nil) {
			role.Enum(*e.KeyType, hashKey, rangeKey)
		}
	}
}

// resolve gives the key's attributes their types. It may have perKind of each role.
func (k KeySchema) resolve(defined Attributes, perKind int) (key schema.KeySchema, err error) {
	names, definedNames := make([]string, len(k)), defined.names()
	for i, e := range k {
		names[i] = *e.AttributeName
	}
	for _, e := range k {
		i := slices.Index(definedNames, *e.AttributeName)
		if i < 0 {
			return key, invalidParameter("Some index key attributes are not defined in AttributeDefinitions. Keys: %s, AttributeDefinitions: %s",
				list(names), list(definedNames))
		}
		a := schema.KeyAttribute{Name: *e.AttributeName, Type: item.ParseType(*defined[i].AttributeType)}
		if *e.KeyType == hashKey {
			key.Hash = append(key.Hash, a)
		} else {
			key.Range = append(key.Range, a)
		}
	}
	_, repeats := duplicate(names)
	switch {
	case repeats:
		err = item.Invalid("Both the Hash Key and the Range Key element in the KeySchema have the same name")
	case *k[0].KeyType != hashKey:
		err = item.Invalid("Invalid KeySchema: The first KeySchemaElement is not a HASH key type")
	case perKind == 1 && len(key.Hash) > 1:
		err = item.Invalid("Invalid KeySchema: The second KeySchemaElement is not a RANGE key type")
	case key.Hash[len(key.Hash)-1].Name != names[len(key.Hash)-1]:
		err = item.Invalid("Invalid KeySchema: All HASH key attributes must precede RANGE key attributes in the KeySchema")
	case len(key.Hash) > perKind:
		err = item.Invalid("Invalid KeySchema: The KeySchema exceeds the maximum allowed number of HASH key attributes")
	case len(key.Range) > perKind:
		err = item.Invalid("Invalid KeySchema: The KeySchema exceeds the maximum allowed number of RANGE key attributes")
	case slices.ContainsFunc(key.Hash, func(a schema.KeyAttribute) bool { return a.Type == item.List }):
		err = item.Invalid("Invalid KeySchema: Only a RANGE key can have the type L")
	}
	return key, err
}
