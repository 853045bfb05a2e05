package harness

import (
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"

	"github.com/gofrs/flock"
)

// binariesVariable names a directory of binaries to test, such as a release's, in place of this checkout's.
const binariesVariable = "MILLRACE_TEST_BINARIES"

// Binary returns the path of an up-to-date build of cmd/name.
func Binary(t T, name string) string {
	t.Helper()
	if dir := os.Getenv(binariesVariable); dir != "" {
		return filepath.Join(dir, name)
	}
	dir, err := build()
	must(t, err)
	return filepath.Join(dir, name)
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

// build keeps the binaries in it/bin, because go build does not link again when it finds its target current.
// Packages take turns, so that none replaces a binary which another is starting.
var build = sync.OnceValues(func() (string, error) {
	root, err := moduleRoot()
	if err != nil {
		return "", err
	}
	if err := dependOnSource(root); err != nil {
		return "", err
	}
	dir := filepath.Join(root, "it", "bin")
	lock := flock.New(filepath.Join(dir, ".gitignore"))
	if err := lock.Lock(); err != nil {
		return "", err
	}
	defer lock.Close()
	cmd := exec.Command("go", "build", "-C", root, "-buildvcs=false", "-ldflags=-w", "-o", dir, "./cmd/...")
	if output, err := cmd.CombinedOutput(); err != nil {
		return "", fmt.Errorf("build the binaries: %w\n%s", err, output)
	}
	return dir, nil
})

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
