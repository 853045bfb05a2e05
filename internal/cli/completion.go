package cli

import (
	"github.com/alecthomas/kong"
	"github.com/willabides/kongplete"
)

// Completion is `millrace completion`.
type Completion struct{}

// Help gives examples.
func (*Completion) Help() string {
	return `Works for bash, zsh and fish, whichever $SHELL names.

Examples:

  millrace completion >> ~/.bashrc
  millrace completion > ~/.config/fish/completions/millrace.fish`
}

// Run prints the shell's set-up. The library's own command would also offer an --uninstall that does nothing.
func (*Completion) Run(command *kong.Context) error {
	return new(kongplete.InstallCompletions).BeforeApply(command)
}
