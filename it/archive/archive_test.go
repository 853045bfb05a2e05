// Package archive_test tests what leaves and enters a database through a directory or an S3 store.
package archive_test

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
	"github.com/klauspost/compress/zstd"
	"github.com/stretchr/testify/require"

	"github.com/millrace-db/millrace/it/harness"
)

type Item = harness.Item

var S, N = harness.S, harness.N[int]

func connect(t *testing.T, p *harness.Process) *harness.Client {
	return harness.Connect(t, p.URL(), harness.WithIndexReads("strong"))
}

func run(t *testing.T, db *harness.Client, command, location string) {
	result := harness.Run(t, command, location, "--endpoint", db.Endpoint)
	require.Zero(t, result.ExitCode, result.Stderr)
}

func refuse(t *testing.T, db *harness.Client, command, location, complaint string) {
	result := harness.Run(t, command, location, "--endpoint", db.Endpoint)
	require.NotZero(t, result.ExitCode)
	require.Contains(t, result.Stderr, complaint)
}

func newTable(db *harness.Client) *harness.Table {
	tb := db.NewTable("pk:S sk:N", harness.GSI("by_g", "g:S"), harness.LSI("by_l", "pk:S l:N"), harness.Tag("team", "shop"),
		func(in *dynamodb.CreateTableInput) {
			in.StreamSpecification = &types.StreamSpecification{StreamEnabled: new(true), StreamViewType: types.StreamViewTypeNewImage}
		})
	for i := range 20 {
		tb.Put(Item{"pk": S(fmt.Sprint("p", i%7)), "sk": N(i), "g": S("g"), "l": N(-i), "set": harness.BS("\x00", "\xff")})
	}
	return tb
}

func TestADatabaseMovesBetweenClusterAndServe(t *testing.T) {
	shape := harness.Shape{Logs: 1, Writers: 2, Indexers: 1, Partitions: 3}
	lost := harness.StartCluster(t, shape)
	db := connect(t, lost.Indexers[0])
	tb, empty := newTable(db), db.NewTable("pk:B")
	for i := range 25 { // more than one part
		tb.Put(Item{"pk": S("large"), "sk": N(i), "padding": harness.B(string(make([]byte, 300<<10)))})
	}
	_, err := db.UpdateTimeToLive(t.Context(), &dynamodb.UpdateTimeToLiveInput{
		TableName: tb.Name, TimeToLiveSpecification: &types.TimeToLiveSpecification{AttributeName: new("expires"), Enabled: new(true)},
	})
	require.NoError(t, err)
	want := tb.Items()
	same := func(db *harness.Client) {
		restored := tb.Via(db)
		harness.RequireItems(t, want, restored.Items())
		restored.RequireIndexesMatch()
		require.Empty(t, empty.Via(db).Items())
		description := restored.Describe()
		require.Len(t, restored.Indexes(), 3)
		require.Equal(t, types.StreamViewTypeNewImage, description.StreamSpecification.StreamViewType)
		require.Contains(t, db.Call("ListTagsOfResource", fmt.Sprintf(`{"ResourceArn":%q}`, *description.TableArn)).Body, "shop")
		require.Contains(t, db.Call("DescribeTimeToLive", fmt.Sprintf(`{"TableName":%q}`, *tb.Name)).Body, "expires")
	}
	first, second := t.TempDir(), t.TempDir()
	run(t, db, "backup", first)
	refuse(t, db, "backup", first, "holds a backup already")
	refuse(t, db, "restore", first, "nothing was restored")
	for _, p := range append(lost.Services(), lost.Logs...) {
		p.Kill()
		require.NoError(t, os.RemoveAll(p.Dir))
	}

	// A damaged part stops the restore, and leaves nothing usable. With it mended, the restore carries on.
	db = connect(t, harness.Serve(t))
	parts, err := filepath.Glob(filepath.Join(first, "data", "*", "*", "00000001.json.gz"))
	require.NoError(t, err)
	require.Len(t, parts, 1)
	part, err := os.ReadFile(parts[0])
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(parts[0], part[1:], 0o600))
	refuse(t, db, "restore", first, "does not match its checksum")
	require.Equal(t, types.TableStatusCreating, tb.Via(db).Describe().TableStatus)
	_, err = db.Scan(t.Context(), &dynamodb.ScanInput{TableName: tb.Name})
	harness.RequireError(t, err, "ResourceNotFoundException", "")
	require.NoError(t, os.WriteFile(parts[0], part, 0o600))
	run(t, db, "restore", first)
	same(db)

	// Without its manifest, a backup is one that was interrupted at the last moment.
	run(t, db, "backup", second)
	require.NoError(t, os.Rename(filepath.Join(second, "manifest.json"), filepath.Join(second, "progress.json")))
	refuse(t, db, "restore", second, "no whole backup")
	run(t, db, "backup", second)
	db = connect(t, harness.StartCluster(t, shape).Writers[0])
	run(t, db, "restore", second)
	same(db)
}

func TestABackupKeepsItsMomentAcrossAMerge(t *testing.T) {
	db, location := connect(t, harness.Serve(t, "--partitions", "2")), t.TempDir()
	tb := newTable(db)
	want := tb.Items()
	// This is a backup that was interrupted before its first part.
	progress := strings.Replace(strings.TrimSpace(db.Send(http.MethodPost, "/millrace/backup/begin", "{}", nil).Body), "{", `{"Files":{},`, 1)
	sealed := fmt.Appendf(nil, `{"Format":1,"SHA256":"%x","Backup":%s}`, sha256.Sum256([]byte(progress)), progress)
	require.NoError(t, os.WriteFile(filepath.Join(location, "progress.json"), sealed, 0o600))

	change := func(items []Item, g string) {
		for _, it := range items {
			tb.Put(Item{"pk": it["pk"], "sk": it["sk"], "g": S(g)}, Item{"pk": it["pk"], "sk": N(-1)})
		}
	}
	change(want[3:15], "before")
	merge := harness.Run(t, "partition", "merge", "1", "2", "--endpoint", db.Endpoint)
	require.Zero(t, merge.ExitCode, merge.Stderr)
	change(want[8:], "after")
	tb.Delete(Item{"pk": want[0]["pk"], "sk": want[0]["sk"]})

	run(t, db, "backup", location)
	other := connect(t, harness.Serve(t))
	run(t, other, "restore", location)
	harness.RequireItems(t, want, tb.Via(other).Items())
}

// exportAndImport takes a table through a server's bucket root.
func exportAndImport(t *testing.T, db *harness.Client, tb *harness.Table) (manifest string) {
	ctx := t.Context()
	_, err := db.UpdateContinuousBackups(ctx, &dynamodb.UpdateContinuousBackupsInput{
		TableName: tb.Name, PointInTimeRecoverySpecification: &types.PointInTimeRecoverySpecification{PointInTimeRecoveryEnabled: new(true)},
	})
	require.NoError(t, err)
	request := dynamodb.ExportTableToPointInTimeInput{TableArn: tb.Describe().TableArn, S3Bucket: new("lake"), S3Prefix: new("a/b"), ClientToken: new("once")}
	started, err := db.ExportTableToPointInTime(ctx, &request)
	require.NoError(t, err)
	again, err := db.ExportTableToPointInTime(ctx, &request)
	require.NoError(t, err)
	require.Equal(t, started.ExportDescription.ExportArn, again.ExportDescription.ExportArn)
	harness.Eventually(t, func() error {
		reply, err := db.DescribeExport(ctx, &dynamodb.DescribeExportInput{ExportArn: started.ExportDescription.ExportArn})
		require.NoError(t, err)
		if status := reply.ExportDescription.ExportStatus; status != types.ExportStatusCompleted {
			require.Equal(t, types.ExportStatusInProgress, status)
			return fmt.Errorf("the export is %s", status)
		}
		manifest = *reply.ExportDescription.ExportManifest
		return nil
	})
	exports, err := db.ListExports(ctx, &dynamodb.ListExportsInput{TableArn: request.TableArn})
	require.NoError(t, err)
	require.Len(t, exports.ExportSummaries, 1)

	imported, outcome := importTable(t, db, filepath.Dir(manifest)+"/data/", types.InputFormatDynamodbJson)
	require.Equal(t, types.ImportStatusCompleted, outcome.ImportStatus)
	harness.RequireItems(t, tb.Items(), imported.Items())
	return manifest
}

func importRequest(bucket, prefix string, format types.InputFormat) *dynamodb.ImportTableInput {
	d := harness.Definition("pk:S sk:N")
	return &dynamodb.ImportTableInput{
		S3BucketSource: &types.S3BucketSource{S3Bucket: &bucket, S3KeyPrefix: &prefix}, InputFormat: format,
		TableCreationParameters: &types.TableCreationParameters{TableName: d.TableName, KeySchema: d.KeySchema, AttributeDefinitions: d.AttributeDefinitions, BillingMode: d.BillingMode},
	}
}

func importTable(t *testing.T, db *harness.Client, prefix string, format types.InputFormat) (*harness.Table, *types.ImportTableDescription) {
	return awaitImport(t, db, importRequest("lake", prefix, format))
}

func awaitImport(t *testing.T, db *harness.Client, request *dynamodb.ImportTableInput) (tb *harness.Table, outcome *types.ImportTableDescription) {
	started, err := db.ImportTable(t.Context(), request)
	require.NoError(t, err)
	harness.Eventually(t, func() error {
		reply, err := db.DescribeImport(t.Context(), &dynamodb.DescribeImportInput{ImportArn: started.ImportTableDescription.ImportArn})
		require.NoError(t, err)
		if outcome = reply.ImportTableDescription; outcome.ImportStatus == types.ImportStatusInProgress {
			return fmt.Errorf("the import is %s", outcome.ImportStatus)
		}
		return nil
	})
	return db.Table(*request.TableCreationParameters.TableName), outcome
}

func TestExportAndImportStayUnderTheRoot(t *testing.T) {
	root := t.TempDir()
	db := connect(t, harness.Serve(t, "--bucket-root", root))
	require.FileExists(t, filepath.Join(root, "lake", exportAndImport(t, db, newTable(db))))

	require.NoError(t, os.WriteFile(filepath.Join(root, "lake", "rows.csv"), []byte("pk,sk,zip\na,1,0150\nb,two,0151\n"), 0o600))
	tb, outcome := importTable(t, db, "rows", types.InputFormatCsv)
	require.Equal(t, types.ImportStatusFailed, outcome.ImportStatus)
	require.Contains(t, *outcome.FailureMessage, "line 3")
	harness.RequireItems(t, []Item{{"pk": S("a"), "sk": N(1), "zip": S("0150")}}, tb.Items())

	tb, outcome = importTable(t, db, "nothing/", types.InputFormatCsv)
	require.Equal(t, "S3NoSuchKey", *outcome.FailureCode)
	_, err := db.DescribeTable(t.Context(), &dynamodb.DescribeTableInput{TableName: tb.Name})
	harness.RequireError(t, err, "ResourceNotFoundException", "")
	imports, err := db.ListImports(t.Context(), &dynamodb.ListImportsInput{PageSize: new(int32(2))})
	require.NoError(t, err)
	require.Len(t, imports.ImportSummaryList, 2)
	require.NotNil(t, imports.NextToken)

	for _, place := range [][2]string{{"..", ""}, {"lake/..", ""}, {"lake", ".."}, {"lake", "a/../../b"}, {"lake", "/a"}, {"lake", `..\a`}} {
		_, err := db.ImportTable(t.Context(), importRequest(place[0], place[1], types.InputFormatCsv))
		harness.RequireError(t, err, "ValidationException", "")
	}
}

func TestImportUnpacksZstd(t *testing.T) {
	root := t.TempDir()
	db := connect(t, harness.Serve(t, "--bucket-root", root))
	packer, err := zstd.NewWriter(nil)
	require.NoError(t, err)
	const line = `{"Item":{"pk":{"S":"a"},"sk":{"N":"%d"}}}` + "\n"
	frames := packer.EncodeAll(fmt.Appendf(nil, line, 2), packer.EncodeAll(fmt.Appendf(nil, line, 1), nil))
	require.NoError(t, os.Mkdir(filepath.Join(root, "lake"), 0o700))
	unpack := func(name string, data []byte) (*harness.Table, *types.ImportTableDescription) {
		require.NoError(t, os.WriteFile(filepath.Join(root, "lake", name), data, 0o600))
		request := importRequest("lake", name, types.InputFormatDynamodbJson)
		request.InputCompressionType = types.InputCompressionTypeZstd
		return awaitImport(t, db, request)
	}
	tb, outcome := unpack("whole", frames)
	require.Equal(t, types.ImportStatusCompleted, outcome.ImportStatus)
	harness.RequireItems(t, []Item{{"pk": S("a"), "sk": N(1)}, {"pk": S("a"), "sk": N(2)}}, tb.Items())

	for name, data := range map[string][]byte{"cut": frames[:len(frames)-5], "plain": fmt.Appendf(nil, line, 1)} {
		tb, outcome := unpack(name, data)
		require.Equal(t, types.ImportStatusFailed, outcome.ImportStatus, name)
		_, err = db.DescribeTable(t.Context(), &dynamodb.DescribeTableInput{TableName: tb.Name})
		harness.RequireError(t, err, "ResourceNotFoundException", "")
	}
}
