package harness

import (
	"context"
	"os"
	"os/exec"
	"slices"
	"strings"
)

// Command prepares a run of one of the binaries, out of reach of the caller's Millrace and AWS settings.
// Append to its Env to give it some.
func Command(t T, binary string, args ...string) *exec.Cmd {
	t.Helper()
	ctx, cancel := context.WithCancel(context.Background())
	t.Cleanup(cancel)
	return command(ctx, Binary(t, binary), args)
}

func command(ctx context.Context, path string, args []string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, path, args...)
	cmd.SysProcAttr = dieWithParent()
	cmd.Env = slices.DeleteFunc(os.Environ(), func(variable string) bool {
		return strings.HasPrefix(variable, "MILLRACE_") || strings.HasPrefix(variable, "AWS_")
	})
	cmd.Env = append(cmd.Env,
		"AWS_EC2_METADATA_DISABLED=true",
		"AWS_CONFIG_FILE="+os.DevNull,
		"AWS_SHARED_CREDENTIALS_FILE="+os.DevNull,
		"AWS_REGION="+region,
		"AWS_ACCESS_KEY_ID="+dummyKey,
		"AWS_SECRET_ACCESS_KEY="+dummyKey,
	)
	return cmd
}

// Result is what a finished command left behind.
type Result struct {
	Stdout, Stderr string
	ExitCode       int
}

// Run runs millrace with args to its end.
func Run(t T, args ...string) Result {
	t.Helper()
	path := Binary(t, "millrace")
	ctx, cancel := context.WithTimeout(context.Background(), Patience)
	defer cancel()
	var stdout, stderr strings.Builder
	cmd := command(ctx, path, args)
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if err := cmd.Run(); cmd.ProcessState == nil || ctx.Err() != nil {
		t.Fatalf("millrace %s did not run to its end: %v\n%s", strings.Join(args, " "), err, &stderr)
	}
	return Result{Stdout: stdout.String(), Stderr: stderr.String(), ExitCode: cmd.ProcessState.ExitCode()}
}
