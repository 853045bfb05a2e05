package subscribe

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/feature/dynamodb/attributevalue"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/millrace-db/millrace/internal/expr"
	"github.com/millrace-db/millrace/internal/item"
	"github.com/millrace-db/millrace/streams/wire"
)

// Item is an item as the AWS SDK has it, ready for attributevalue.UnmarshalMap.
type Item = map[string]types.AttributeValue

// Kind says what happened to an item.
type Kind string

// The kinds.
const (
	Insert   Kind = "INSERT"
	Modify   Kind = "MODIFY"
	Remove   Kind = "REMOVE"
	Existing Kind = "EXISTING" // found by the scan of FromTable; only New is set
)

// Change is one record of a stream.
type Change struct {
	Kind     Kind
	Keys     Item
	Old, New Item // nil if there is none, or the stream's view leaves it out
	// SequenceNumber grows, as text and as a number, with each change of an item.
	SequenceNumber string
	Time           time.Time // of the commit
	Expired        bool      // removed by time to live
}

// Filter is a condition expression. A change passes if its old or its new image meets it, so the
// subscriber also sees an item leave. A change without images is judged by its keys. The zero
// Filter passes everything.
type Filter struct {
	Expression string
	Names      map[string]string
	Values     Item
}

func (f Filter) parse() (condition *expr.Condition, err error) {
	var bindings expr.Bindings
	for key, name := range f.Names {
		bindings.AddName(key, name)
	}
	values, err := fromSDK(f.Values)
	for key, value := range values.All() {
		bindings.AddValue(string(key), value)
	}
	if err == nil {
		err = bindings.Check()
	}
	if err == nil && f.Expression != "" {
		condition, err = bindings.Filter(f.Expression)
	}
	if err == nil {
		err = bindings.CheckUsed()
	}
	if err != nil {
		return nil, fmt.Errorf("subscribe: %w", err)
	}
	return condition, nil
}

func fromSDK(attributes Item) (it item.Item, err error) {
	if len(attributes) == 0 {
		return nil, nil
	}
	text, err := attributevalue.MarshalMapJSON(attributes)
	if err == nil {
		err = it.UnmarshalJSON(text)
	}
	return it, err
}

// record is what a Change needs of the stored JSON.
type record struct {
	EventName    Kind
	UserIdentity *struct{}
	DynamoDB     struct {
		Keys, OldImage, NewImage json.RawMessage
		SequenceNumber           string
	}
}

func (r *run) decode(m jetstream.Msg) (changes []Change, err error) {
	var batch struct{ Records []record }
	body, err := wire.Body(m.Headers(), m.Data())
	if err == nil {
		err = json.Unmarshal(body, &batch)
	}
	if err != nil {
		return nil, fmt.Errorf("read a message of %s: %w", r.stream, err)
	}
	for _, record := range batch.Records {
		if passes, err := r.passes(&record); err != nil {
			return nil, err
		} else if !passes {
			continue
		}
		stored := &record.DynamoDB
		position, _ := wire.ParsePosition(stored.SequenceNumber) // the relay wrote it
		c := Change{Kind: record.EventName, SequenceNumber: stored.SequenceNumber, Time: time.Unix(0, position.Time), Expired: record.UserIdentity != nil}
		if err := errors.Join(toSDK(stored.Keys, &c.Keys), toSDK(stored.OldImage, &c.Old), toSDK(stored.NewImage, &c.New)); err != nil {
			return nil, err
		}
		changes = append(changes, c)
	}
	return changes, nil
}

func toSDK(text []byte, into *Item) (err error) {
	if text != nil {
		*into, err = attributevalue.UnmarshalMapJSON(text)
	}
	return err
}

func (r *run) passes(record *record) (bool, error) {
	if r.condition == nil {
		return true, nil
	}
	images := slices.DeleteFunc([][]byte{record.DynamoDB.NewImage, record.DynamoDB.OldImage}, func(text []byte) bool { return text == nil })
	if len(images) == 0 {
		images = append(images, record.DynamoDB.Keys)
	}
	for _, text := range images {
		var image item.Item
		if err := image.UnmarshalJSON(text); err != nil || r.condition.Holds(image) {
			return err == nil, err
		}
	}
	return false, nil
}

// scan delivers the table's items. The consumer exists already, so it has every change that the scan misses.
func (r *run) scan(ctx context.Context) error {
	if r.Scanner == nil {
		return errors.New("subscribe: this subscription began FromTable, and needs a Scanner to finish that")
	}
	input := &dynamodb.ScanInput{TableName: &r.Table, ConsistentRead: new(true)}
	if filter := r.Filter; filter.Expression != "" {
		input.FilterExpression = &filter.Expression
		if len(filter.Names) > 0 {
			input.ExpressionAttributeNames = filter.Names
		}
		if len(filter.Values) > 0 {
			input.ExpressionAttributeValues = filter.Values
		}
	}
	for pages := dynamodb.NewScanPaginator(r.Scanner, input); pages.HasMorePages(); {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return fmt.Errorf("scan %s: %w", r.Table, err)
		}
		if len(page.Items) == 0 {
			continue
		}
		changes := make([]Change, len(page.Items))
		for i, existing := range page.Items {
			changes[i] = Change{Kind: Existing, New: existing}
		}
		if err := r.handle(ctx, changes); err != nil {
			return err
		}
	}
	return nil
}
