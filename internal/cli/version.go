package cli

import (
	"cmp"
	"fmt"
	"runtime"
	"runtime/debug"

	"github.com/alecthomas/kong"
)

// release is set by the linker in scripts/release.
var release string

// versionFlag has no variable: MILLRACE_VERSION is what an install script would call its own.
type versionFlag struct {
	Version kong.VersionFlag `env:"-" help:"Print the version."`
}

// version names the release, or else the commit that the go command recorded.
func version() string {
	built := "(devel)"
	if info, ok := debug.ReadBuildInfo(); ok {
		built = cmp.Or(info.Main.Version, built)
	}
	return fmt.Sprintf("%s %s %s/%s", cmp.Or(release, built), runtime.Version(), runtime.GOOS, runtime.GOARCH)
}
