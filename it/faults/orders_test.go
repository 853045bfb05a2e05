package faults_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/millrace-db/millrace/internal/cluster"
	"github.com/millrace-db/millrace/internal/placement"
	"github.com/millrace-db/millrace/it/harness"
)

// Orders are an operator's changes. They run while the other faults of their burst strike.
var (
	changeIndex = order("add or drop index", (*world).changeIndex)
	changeTable = order("create and delete table", (*world).changeTable)
	trim        = order("write enough to snapshot and trim", (*world).fillLog)

	split = reshape("split partition", func(s cluster.Status, _ *rand.Rand) []any {
		if len(s.Partitions) >= mostPartitions {
			return nil
		}
		widest := slices.MaxFunc(s.Partitions, func(a, b cluster.PartitionStatus) int { return int(1e6 * (a.To - a.From - b.To + b.From)) })
		return []any{"split", widest.ID}
	})
	merge = reshape("merge partitions", func(s cluster.Status, random *rand.Rand) []any {
		if len(s.Partitions) < 3 {
			return nil
		}
		i := random.IntN(len(s.Partitions) - 1)
		return []any{"merge", s.Partitions[i].ID, s.Partitions[i+1].ID}
	})
	move = reshape("move partition", func(s cluster.Status, random *rand.Rand) []any {
		p := harness.AnyOf(random, s.Partitions)
		for _, service := range s.Services {
			if service.Role == placement.Writer && service.State == "ready" && service.ID != p.Owner {
				return []any{"move", p.ID, service.ID}
			}
		}
		return nil
	})
	reshapeIndex = reshape("split or merge index range", func(s cluster.Status, random *rand.Rand) []any {
		chosen := harness.AnyOf(random, s.IndexRanges)
		for _, other := range s.IndexRanges {
			if other.Table == chosen.Table && other.Index == chosen.Index && (other.Start == chosen.End || other.End == chosen.Start) && other.ID != chosen.ID {
				return []any{"merge", chosen.ID, other.ID}
			}
		}
		return []any{"split", chosen.ID}
	})
)

const (
	mostPartitions = 6
	orderPatience  = 20 * time.Second
)

// order makes a fault of a request. It counts only if the request is known to have succeeded.
func order(name string, do func(*world, context.Context, *harness.Client, *rand.Rand) error) fault {
	return fault{name: name, strike: func(w *world, _ *harness.Process) func() bool {
		random, done := rand.New(rand.NewPCG(w.random.Uint64(), 0)), make(chan error, 1)
		go func() {
			ctx, cancel := context.WithTimeout(w.t.Context(), orderPatience)
			defer cancel()
			done <- do(w, ctx, harness.AnyOf(random, w.clients), random)
		}()
		return func() bool {
			err := <-done
			if err != nil {
				w.logf("%s is not counted: %v", name, err)
			}
			return err == nil
		}
	}}
}

// reshape runs `millrace partition` with the arguments that plan chooses.
func reshape(name string, plan func(cluster.Status, *rand.Rand) []any) fault {
	return order(name, func(w *world, ctx context.Context, db *harness.Client, random *rand.Rand) error {
		status, err := statusOf(ctx, db)
		if err != nil {
			return err
		}
		args := plan(status, random)
		if args == nil {
			return errors.New("it does not fit the present layout")
		}
		cmd := harness.Command(w.t, "millrace", "partition", "--endpoint", db.Endpoint)
		for _, arg := range args {
			cmd.Args = slices.Insert(cmd.Args, len(cmd.Args)-2, fmt.Sprint(arg))
		}
		cmd.Stdout, cmd.Stderr = w.t.Output(), w.t.Output()
		if err := cmd.Start(); err != nil {
			return err
		}
		defer context.AfterFunc(ctx, func() { _ = cmd.Process.Kill() })()
		return cmd.Wait()
	})
}

func statusOf(ctx context.Context, db *harness.Client) (status cluster.Status, err error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, db.Endpoint+"/millrace/status", nil)
	if err != nil {
		return status, err
	}
	response, err := db.Options().HTTPClient.Do(request)
	if err != nil {
		return status, err
	}
	defer response.Body.Close()
	if err = json.NewDecoder(response.Body).Decode(&status); err == nil && (len(status.Partitions) == 0 || len(status.IndexRanges) == 0) {
		err = fmt.Errorf("the status (%s) shows no layout", response.Status)
	}
	return status, err
}

func (w *world) changeIndex(ctx context.Context, db *harness.Client, _ *rand.Rand) error {
	table := w.registers.table.Name
	described, err := db.DescribeTable(ctx, &dynamodb.DescribeTableInput{TableName: table})
	if err != nil {
		return err
	}
	definition := harness.Definition("v:N", harness.GSI("added", "v:N"))
	index := definition.GlobalSecondaryIndexes[0]
	in := &dynamodb.UpdateTableInput{TableName: table, GlobalSecondaryIndexUpdates: make([]types.GlobalSecondaryIndexUpdate, 1)}
	if update := &in.GlobalSecondaryIndexUpdates[0]; len(described.Table.GlobalSecondaryIndexes) > 1 {
		update.Delete = &types.DeleteGlobalSecondaryIndexAction{IndexName: index.IndexName}
	} else {
		in.AttributeDefinitions = definition.AttributeDefinitions
		update.Create = &types.CreateGlobalSecondaryIndexAction{IndexName: index.IndexName, KeySchema: index.KeySchema, Projection: index.Projection}
	}
	_, err = db.UpdateTable(ctx, in)
	return err
}

func (w *world) changeTable(ctx context.Context, db *harness.Client, _ *rand.Rand) error {
	definition := harness.Definition("pk:S", harness.GSI("by_v", "v:N"), harness.Stream(harness.NewAndOld))
	if _, err := db.CreateTable(ctx, definition); err != nil {
		return err
	}
	_, putErr := db.PutItem(ctx, &dynamodb.PutItemInput{TableName: definition.TableName, Item: harness.Item{"pk": harness.S("a"), "v": harness.N(1)}})
	_, err := db.DeleteTable(ctx, &dynamodb.DeleteTableInput{TableName: definition.TableName})
	return errors.Join(putErr, err)
}

// fillLog overwrites one large item until its partition's log is worth trimming.
func (w *world) fillLog(ctx context.Context, db *harness.Client, random *rand.Rand) error {
	key, filler := harness.S(fmt.Sprint(random.IntN(4))), harness.B(string(make([]byte, 350<<10)))
	for range 26 {
		item := harness.Item{"pk": key, "v": harness.N(random.Int64()), "filler": filler}
		if _, err := db.PutItem(ctx, &dynamodb.PutItemInput{TableName: w.ballast.Name, Item: item}); err != nil {
			return err
		}
	}
	return nil
}
