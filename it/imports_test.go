// Package it_test holds the checks of the repository as a whole. The directories below it hold black-box tests.
package it_test

import (
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

const module = "github.com/millrace-db/millrace/"

// layers lists the product from top to bottom. A package may import only its own layer and those below it.
var layers = []string{
	"cmd",
	"millracetest",
	"internal/cli",
	"route",
	"internal/demo",
	"internal/bench",
	"internal/transfer",
	"internal/tail",
	"internal/client",
	"internal/node",
	"internal/console",
	"internal/api",
	"internal/partiql",
	"internal/backup",
	"internal/history",
	"internal/itemfile",
	"internal/repair",
	"internal/verify",
	"internal/cluster",
	"internal/placement",
	"streams",
	"gsi",
	"partition",
	"internal/peer",
	"internal/auth",
	"internal/broker",
	"internal/room",
	"internal/store",
	"internal/catalog",
	"log",
	"internal/op",
	"internal/schema",
	"internal/expr",
	"internal/item",
	"internal/awsenv",
	"internal/watch",
}

// Tests are left out, since they may assemble a package's real peers from any layer.
func TestImportsPointDown(t *testing.T) {
	root := os.DirFS("..")
	checked := 0
	err := fs.WalkDir(root, ".", func(file string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && slices.Contains([]string{".git", "it", "examples", "testdata"}, entry.Name()):
			return fs.SkipDir
		case !strings.HasSuffix(file, ".go") || strings.HasSuffix(file, "_test.go"):
			return nil
		}
		own := layerOf(path.Dir(file))
		if own < 0 {
			t.Errorf("%s is in no layer: add its package to the list", file)
		}
		for _, imported := range ownImports(t, path.Join("..", file)) {
			checked++
			if layerOf(imported) < own {
				t.Errorf("%s imports %s, which is not below it", file, imported)
			}
		}
		return nil
	})
	require.NoError(t, err)
	require.Positive(t, checked)
}

func layerOf(pkg string) int {
	return slices.IndexFunc(layers, func(layer string) bool { return strings.HasPrefix(pkg+"/", layer+"/") })
}

// ownImports returns the packages of this module that a file imports.
func ownImports(t *testing.T, file string) []string {
	parsed, err := parser.ParseFile(token.NewFileSet(), file, nil, parser.ImportsOnly)
	require.NoError(t, err)
	var imports []string
	for _, spec := range parsed.Imports {
		if pkg, ok := strings.CutPrefix(strings.Trim(spec.Path.Value, `"`), module); ok {
			imports = append(imports, pkg)
		}
	}
	return imports
}
