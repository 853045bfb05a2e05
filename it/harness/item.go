package harness

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
	"github.com/stretchr/testify/require"
)

type (
	// Value is the SDK's attribute value.
	Value = types.AttributeValue
	// Item is the SDK's form of an item, a key or the values of an expression.
	Item = map[string]Value
)

// S makes a string.
func S(text string) Value { return &types.AttributeValueMemberS{Value: text} }

// N makes a number from an integer or from its exact text.
func N[Number int | int64 | string](n Number) Value {
	return &types.AttributeValueMemberN{Value: fmt.Sprint(n)}
}

// B makes a binary value of the bytes of a string.
func B(bytes string) Value { return &types.AttributeValueMemberB{Value: []byte(bytes)} }

// Bool makes a Boolean.
func Bool(b bool) Value { return &types.AttributeValueMemberBOOL{Value: b} }

// Null makes the null value.
func Null() Value { return &types.AttributeValueMemberNULL{Value: true} }

// L makes a list.
func L(elements ...Value) Value {
	return &types.AttributeValueMemberL{Value: append([]Value{}, elements...)}
}

// M makes a map.
func M(attributes Item) Value { return &types.AttributeValueMemberM{Value: attributes} }

// SS makes a string set.
func SS(members ...string) Value { return &types.AttributeValueMemberSS{Value: members} }

// NS makes a number set.
func NS(members ...string) Value { return &types.AttributeValueMemberNS{Value: members} }

// BS makes a binary set.
func BS(members ...string) Value {
	set := make([][]byte, len(members))
	for i, member := range members {
		set[i] = []byte(member)
	}
	return &types.AttributeValueMemberBS{Value: set}
}

// RequireItem requires two items to be equal, whatever the order within their sets. A nil item is an absent one.
func RequireItem(t testing.TB, want, got Item, msgAndArgs ...any) {
	t.Helper()
	require.Equal(t, Format(want), Format(got), msgAndArgs...)
}

// RequireItems requires the same items in the same order.
func RequireItems(t testing.TB, want, got []Item, msgAndArgs ...any) {
	t.Helper()
	require.Equal(t, FormatAll(want), FormatAll(got), msgAndArgs...)
}

// RequireItemsInAnyOrder requires the same items, each as many times.
func RequireItemsInAnyOrder(t testing.TB, want, got []Item, msgAndArgs ...any) {
	t.Helper()
	require.Equal(t, FormatSorted(want), FormatSorted(got), msgAndArgs...)
}

// Compare returns an error unless a copy holds the same items as the table.
func Compare(name string, copied, table []Item) error {
	got, want := FormatSorted(copied), FormatSorted(table)
	if slices.Equal(got, want) {
		return nil
	}
	without := func(all, some []string) []string {
		return slices.DeleteFunc(slices.Clone(all), func(text string) bool { return slices.Contains(some, text) })
	}
	return fmt.Errorf("%s has %d items for %d: it lacks %.200s and adds %.200s", name, len(got), len(want), without(want, got), without(got, want))
}

// Format returns readable text that is the same for two items exactly if they are equal.
func Format(item Item) string {
	if item == nil {
		return "no item"
	}
	fields := make([]string, 0, len(item))
	for _, name := range slices.Sorted(maps.Keys(item)) {
		fields = append(fields, strconv.Quote(name)+": "+formatValue(item[name]))
	}
	return "{" + strings.Join(fields, ", ") + "}"
}

// FormatAll formats each item.
func FormatAll(items []Item) []string { return formatEach(items, Format) }

// FormatSorted is FormatAll in an order that depends only on the items.
func FormatSorted(items []Item) []string { return sorted(FormatAll(items)) }

func formatValue(value Value) string {
	switch v := value.(type) {
	case *types.AttributeValueMemberS:
		return strconv.Quote(v.Value)
	case *types.AttributeValueMemberN:
		return v.Value
	case *types.AttributeValueMemberB:
		return formatBytes(v.Value)
	case *types.AttributeValueMemberBOOL:
		return strconv.FormatBool(v.Value)
	case *types.AttributeValueMemberNULL:
		return "null"
	case *types.AttributeValueMemberL:
		return fmt.Sprint(formatEach(v.Value, formatValue))
	case *types.AttributeValueMemberM:
		if len(v.Value) == 0 {
			return "{}"
		}
		return Format(v.Value)
	case *types.AttributeValueMemberSS:
		return fmt.Sprintf("SS%q", sorted(v.Value))
	case *types.AttributeValueMemberNS:
		return fmt.Sprintf("NS%s", sorted(v.Value))
	case *types.AttributeValueMemberBS:
		return fmt.Sprintf("BS%s", sorted(formatEach(v.Value, formatBytes)))
	default:
		return fmt.Sprintf("%#v", value)
	}
}

func formatBytes(b []byte) string { return fmt.Sprintf("b%q", b) }

func formatEach[E any](elements []E, format func(E) string) []string {
	texts := make([]string, len(elements))
	for i, element := range elements {
		texts[i] = format(element)
	}
	return texts
}

func sorted(texts []string) []string { return slices.Sorted(slices.Values(texts)) }
