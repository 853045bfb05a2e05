//go:build compose

package compose_test

import (
	"archive/tar"
	"bufio"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// importStandIn makes a base image from this machine's Go, so that the test pulls nothing. It carries
// the modules and their compiled forms at the same paths as here, so that the build takes seconds.
func importStandIn(t *testing.T, image string) {
	if runtime.GOOS != "linux" {
		t.Skip("this machine's Go cannot run in a container: set MILLRACE_GO_IMAGE")
	}
	goTool := func(args ...string) []string {
		cmd := command(t, "go", args...)
		cmd.Env = append(cmd.Env, "CGO_ENABLED=0")
		return strings.FieldsFunc(output(t, cmd), func(r rune) bool { return r == '\n' })
	}
	env := goTool("env", "GOROOT", "GOMODCACHE", "GOCACHE")
	root, modules, cache := env[0], env[1], env[2]

	var files bundle
	for _, part := range []string{"bin", "pkg/tool", "pkg/include", "src", "VERSION", "go.env"} {
		files.add(t, filepath.Join(root, part), func(path string) bool { return !strings.Contains(path, "/testdata/") })
	}
	for _, path := range goTool("list", "-deps", "-export", "-f", "{{.Export}}", "./cmd/millrace") {
		files.add(t, path, nil)
	}
	files.add(t, cache, func(path string) bool { return strings.HasSuffix(path, "-a") }) // the cache's index
	for _, path := range downloads(t) {
		files.add(t, path, func(path string) bool { return !strings.Contains(path, "/testdata/") })
	}
	files.add(t, filepath.Join(modules, "cache/download"), func(path string) bool { return !strings.HasSuffix(path, ".zip") })

	archive, err := os.Create(filepath.Join(t.TempDir(), "image.tar"))
	require.NoError(t, err)
	defer os.Remove(archive.Name())
	require.NoError(t, errors.Join(files.write(archive), archive.Close()))
	output(t, command(t, "docker", "import", "--change",
		"ENV PATH="+root+"/bin GOROOT="+root+" GOMODCACHE="+modules+" GOCACHE="+cache+" GOPROXY=off", archive.Name(), image))
	t.Cleanup(func() { _ = command(t, "docker", "rmi", image).Run() })
}

// downloads returns the archive and the directory of each module that go.mod lists.
func downloads(t *testing.T) (paths []string) {
	for modules := json.NewDecoder(strings.NewReader(output(t, command(t, "go", "mod", "download", "-json")))); modules.More(); {
		var module struct{ Zip, Dir string }
		require.NoError(t, modules.Decode(&module))
		paths = append(paths, module.Zip, module.Dir)
	}
	return paths
}

// bundle is the paths of the files that go into an image.
type bundle []string

func (b *bundle) add(t *testing.T, root string, wanted func(path string) bool) {
	require.NoError(t, filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() && !strings.HasSuffix(path, "_test.go") && (wanted == nil || wanted(path)) {
			*b = append(*b, path)
		}
		return err
	}))
}

func (b bundle) write(file *os.File) error {
	buffer := bufio.NewWriter(file)
	archive := tar.NewWriter(buffer)
	put := func(path string, content []byte) error {
		if err := archive.WriteHeader(&tar.Header{Name: path[1:], Mode: 0o755, Size: int64(len(content))}); err != nil {
			return err
		}
		_, err := archive.Write(content)
		return err
	}
	for _, path := range b {
		content, err := os.ReadFile(path)
		if err == nil {
			err = put(path, content)
		}
		if err != nil {
			return err
		}
	}
	return errors.Join(put("/tmp/.keep", nil), put("/etc/ssl/certs/ca-certificates.crt", nil), archive.Close(), buffer.Flush())
}
