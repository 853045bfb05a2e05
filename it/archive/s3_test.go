package archive_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/stretchr/testify/require"

	"github.com/millrace-db/millrace/it/harness"
)

// harnessKey returns the access key, and secret, that the harness gives its processes.
func harnessKey(t *testing.T) (key string) {
	for _, variable := range harness.Command(t, "millrace").Env {
		if value, ok := strings.CutPrefix(variable, "AWS_ACCESS_KEY_ID="); ok {
			key = value
		}
	}
	return key
}

// startS3 runs SeaweedFS on loopback, with one bucket named "store", and returns its endpoint.
func startS3(t *testing.T) string {
	weed, err := exec.LookPath("weed")
	if err != nil && os.Getenv("CI") != "true" {
		t.Skip("SeaweedFS's weed is not on PATH")
	}
	require.NoError(t, err)
	dir, key := t.TempDir(), harnessKey(t)
	identities := filepath.Join(dir, "s3.json")
	require.NoError(t, os.WriteFile(identities, fmt.Appendf(nil,
		`{"identities":[{"name":"test","credentials":[{"accessKey":%q,"secretKey":%[1]q}],"actions":["Admin","Read","Write","List"]}]}`, key), 0o600))
	args := []string{
		"-logtostderr", "server", "-dir=" + dir, "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false", "-master.peers=none",
		"-master.volumeSizeLimitMB=16", "-volume.max=100", "-filer", "-filer.localSocket=" + filepath.Join(dir, "filer.sock"),
		"-s3", "-s3.config=" + identities, "-s3.port.iceberg=0", "-s3.localSocket=" + filepath.Join(dir, "s3.sock"),
	}
	ports := map[string]string{}
	for _, part := range []string{"s3", "master", "volume", "filer"} {
		for _, flag := range []string{part + ".port", part + ".port.grpc"} {
			_, ports[flag], _ = strings.Cut(harness.FreeAddress(t), ":")
			args = append(args, "-"+flag+"="+ports[flag])
		}
	}
	var output strings.Builder
	server := exec.Command(weed, args...)
	server.Dir, server.Env, server.Stderr = dir, []string{"HOME=" + dir, "AWS_EC2_METADATA_DISABLED=true"}, &output
	server.SysProcAttr = harness.Command(t, "millrace").SysProcAttr // it dies with the test
	require.NoError(t, server.Start())
	t.Cleanup(func() {
		_, _ = server.Process.Kill(), server.Wait() // it reports having been killed
		if t.Failed() {
			t.Log(output.String())
		}
	})
	endpoint := "http://127.0.0.1:" + ports["s3.port"]
	client := s3.New(s3.Options{
		BaseEndpoint: &endpoint, UsePathStyle: true, Region: "us-east-1", RetryMaxAttempts: 1,
		Credentials: credentials.NewStaticCredentialsProvider(key, key, ""),
	})
	harness.Eventually(t, func() error {
		_, _ = client.CreateBucket(t.Context(), &s3.CreateBucketInput{Bucket: new("store")}) // the put tells
		_, err := client.PutObject(t.Context(), &s3.PutObjectInput{Bucket: new("store"), Key: new("ready"), Body: strings.NewReader("yes")})
		return err
	})
	return endpoint
}

func TestBackupsAndExportsReachS3(t *testing.T) {
	endpoint := startS3(t)
	db := connect(t, harness.Serve(t, "--bucket-root", "s3://store/root?endpoint="+endpoint))
	tb := newTable(db)
	exportAndImport(t, db, tb)

	location := "s3://store/monday?endpoint=" + endpoint
	run(t, db, "backup", location)
	other := connect(t, harness.Serve(t))
	run(t, other, "restore", location)
	harness.RequireItems(t, tb.Items(), tb.Via(other).Items())
}
