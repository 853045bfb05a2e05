package harness

import (
	"crypto/sha256"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"

	"github.com/gofrs/flock"
)

var builds = map[string]func() (string, error){
	"millrace": buildOnce("millrace"),
	"writer":   buildOnce("writer"),
	"indexer":  buildOnce("indexer"),
	"reader":   buildOnce("reader"),
}

// binariesVariable names a directory of binaries to test, such as a release's, in place of this checkout's.
const binariesVariable = "MILLRACE_TEST_BINARIES"

// Binary returns the path of an up-to-date build of cmd/name.
func Binary(t T, name string) string {
	t.Helper()
	if dir := os.Getenv(binariesVariable); dir != "" {
		return filepath.Join(dir, name)
	}
	path, err := builds[name]()
	must(t, err)
	return path
}

// Root returns the top directory of the checkout.
func Root(t T) string {
	t.Helper()
	root, err := moduleRoot()
	must(t, err)
	return root
}

var moduleRoot = sync.OnceValues(func() (string, error) {
	goMod, err := exec.Command("go", "env", "GOMOD").Output()
	if err != nil {
		return "", fmt.Errorf("find go.mod: %w", err)
	}
	return filepath.Dir(strings.TrimSpace(string(goMod))), nil
})

func buildOnce(name string) func() (string, error) {
	return sync.OnceValues(func() (string, error) { return build(name) })
}

// build writes to the same path on every run, because go build does not link again when it finds its target current.
func build(name string) (string, error) {
	root, err := moduleRoot()
	if err != nil {
		return "", err
	}
	if err := dependOnSource(root); err != nil {
		return "", err
	}
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	path := filepath.Join(cache, "millrace-it", fmt.Sprintf("%.8x", sha256.Sum256([]byte(root))), name)
	if err := os.MkdirAll(filepath.Dir(path), 0o750); err != nil {
		return "", err
	}
	lock := flock.New(path + ".lock")
	if err := lock.Lock(); err != nil {
		return "", err
	}
	defer lock.Close()

	cmd := exec.Command("go", "build", "-buildvcs=false", "-ldflags=-w", "-o", path, "./cmd/"+name)
	cmd.Dir = root
	if output, err := cmd.CombinedOutput(); err != nil {
		return "", fmt.Errorf("build %s: %w\n%s", name, err, output)
	}
	return path, nil
}

// dependOnSource lists the product's directories. The go command cannot see what a child process reads, but it
// keys a cached result on the size and time of every file in the directories that the test itself has listed.
func dependOnSource(root string) error {
	return fs.WalkDir(os.DirFS(root), ".", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && (path == "it" || path == "docs" || path == ".git") {
			return fs.SkipDir
		}
		return err
	})
}
