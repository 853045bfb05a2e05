package bench

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/millrace-db/millrace/internal/client"
)

const loadClients = 16

// tableKind says what a workload needs of its table, and ends the table's name.
type tableKind string

const (
	plain      tableKind = "plain"
	indexed    tableKind = "indexed"
	streamed   tableKind = "streamed"
	backfilled tableKind = "backfilled" // gets its index late
)

// index is a GSI that projects everything and is sorted by version.
type index struct {
	name, attribute string
	appendValue     func(dst []byte, id int) []byte
}

var indexes = []index{{"by-g", "g", appendG}, {"by-h", "h", appendH}}

func (x index) definition() types.GlobalSecondaryIndex {
	return types.GlobalSecondaryIndex{
		IndexName:  &x.name,
		KeySchema:  keySchema(x.attribute, "v"),
		Projection: &types.Projection{ProjectionType: types.ProjectionTypeAll},
	}
}

func keySchema(hash, sort string) []types.KeySchemaElement {
	return []types.KeySchemaElement{{AttributeName: &hash, KeyType: types.KeyTypeHash}, {AttributeName: &sort, KeyType: types.KeyTypeRange}}
}

func attributeDefinitions(names ...string) (definitions []types.AttributeDefinition) {
	for _, name := range names {
		kind := types.ScalarAttributeTypeS
		if name == "v" {
			kind = types.ScalarAttributeTypeN
		}
		definitions = append(definitions, types.AttributeDefinition{AttributeName: &name, AttributeType: kind})
	}
	return definitions
}

// table is a loaded table on one endpoint.
type table struct {
	*target
	kind      tableKind
	name      string
	streamARN *string
	unfit     error        // why it could not be prepared
	versions  atomic.Int64 // how many have been handed out
}

// newRow gives a write a version that no other has.
func (t *table) newRow(id int) row { return row{id, firstVersion + t.versions.Add(1)} }

// table returns the endpoint's table of a kind, which is created and loaded on first use.
func (e *target) table(ctx context.Context, kind tableKind) (*table, error) {
	t := e.tables[kind]
	if t == nil {
		t = &table{target: e, kind: kind, name: fmt.Sprintf("millrace-bench-%s-%s", e.runID, kind)}
		e.tables[kind] = t
		if t.unfit = t.create(ctx); t.unfit == nil {
			t.unfit = t.load(ctx)
		}
	}
	return t, t.unfit
}

func (t *table) create(ctx context.Context) error {
	request := &dynamodb.CreateTableInput{
		TableName:            &t.name,
		BillingMode:          types.BillingModePayPerRequest,
		KeySchema:            keySchema("pk", "sk"),
		AttributeDefinitions: attributeDefinitions("pk", "sk"),
	}
	if t.kind == indexed {
		request.AttributeDefinitions = attributeDefinitions("pk", "sk", "g", "h", "v")
		request.GlobalSecondaryIndexes = []types.GlobalSecondaryIndex{indexes[0].definition(), indexes[1].definition()}
	}
	if t.kind == streamed {
		request.StreamSpecification = &types.StreamSpecification{StreamEnabled: new(true), StreamViewType: types.StreamViewTypeNewAndOldImages}
	}
	if _, err := t.Server.DynamoDB.CreateTable(ctx, request); err != nil {
		return err
	}
	description, err := t.Server.AwaitActive(ctx, t.name)
	if err != nil {
		return err
	}
	if t.streamARN = description.LatestStreamArn; t.kind == streamed && t.streamARN == nil {
		return lacking("has no change streams")
	}
	return nil
}

func (t *table) load(ctx context.Context) error {
	ctx, disconnect := context.WithCancel(ctx)
	defer disconnect()
	workers, err := t.newWorkers(ctx, loadClients)
	if err != nil {
		return err
	}
	var claimed atomic.Int64
	return each(workers, func(_ int, w *worker) error {
		for {
			end := int(claimed.Add(batchWriteSize))
			var ids []int
			for id := end - batchWriteSize; id < min(end, t.config.Items); id++ {
				ids = append(ids, id)
			}
			if ids == nil {
				return w.awaitIndexes()
			}
			err := poll(ctx, "the server to accept writes", func() (bool, error) {
				if err := w.putAll(ids); !client.TurnedAway(err) {
					return true, err
				}
				return false, nil
			})
			if err != nil {
				return err
			}
		}
	})
}

// dropTables runs even when the benchmark was interrupted.
func (e *target) dropTables(ctx context.Context) (err error) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), patience)
	defer cancel()
	for _, t := range e.tables {
		_, failure := e.Server.DynamoDB.DeleteTable(ctx, &dynamodb.DeleteTableInput{TableName: &t.name})
		if failure != nil && client.Code(failure) != "ResourceNotFoundException" {
			err = errors.Join(err, fmt.Errorf("the table %s is left on %s: %w", t.name, e.Name, e.Server.Explain(failure)))
		}
	}
	return err
}

// poll asks until done says so, pausing for a twentieth of the time that has passed: that is how
// much it can add to a measurement.
func poll(ctx context.Context, what string, done func() (bool, error)) error {
	for start := time.Now(); time.Since(start) < patience; {
		if finished, err := done(); finished || err != nil {
			return err
		}
		if err := sleep(ctx, time.Since(start)/20); err != nil {
			return err
		}
	}
	return fmt.Errorf("waited %v for %s", patience, what)
}

func sleep(ctx context.Context, d time.Duration) error {
	if d > 0 {
		select {
		case <-ctx.Done():
		case <-time.After(d):
		}
	}
	return ctx.Err()
}
