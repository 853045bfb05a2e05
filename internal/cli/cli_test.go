package cli

import (
	"os"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/alecthomas/kong"
	"github.com/stretchr/testify/require"
)

var (
	ownCommand = regexp.MustCompile(`(?m)(?:^  |\| |\$\()millrace ((?:'[^']*'|"[^"]*"|[^|>)#\n])*)`)
	shellWord  = regexp.MustCompile(`'[^']*'|"[^"]*"|\S+`)
)

func TestEveryCommandHasExamplesThatParse(t *testing.T) {
	for _, command := range newParser[Millrace]("millrace").Model.Leaves(false) {
		t.Run(command.Path(), func(t *testing.T) {
			_, examples, _ := strings.Cut(command.Detail, "Examples:\n")
			examples = strings.ReplaceAll(examples, "\\\n", "")
			var shown []string
			for _, example := range ownCommand.FindAllStringSubmatch(examples, -1) {
				args := shellWord.FindAllString(example[1], -1)
				for i, arg := range args {
					args[i] = strings.Trim(arg, `'"`)
				}
				parsed, err := newParser[Millrace]("millrace").Parse(args)
				require.NoError(t, err, example[0])
				shown = append(shown, parsed.Selected().Path())
			}
			require.Contains(t, shown, command.Path(), "its Help method must end in examples")
		})
	}
}

// sample returns a valid value that is not the flag's default.
func sample(flag *kong.Flag) string {
	switch kind := flag.Target.Type(); {
	case flag.IsBool():
		return map[bool]string{true: "false", false: "true"}[flag.Default == "true"]
	case flag.Enum != "":
		return flag.EnumSlice()[slices.IndexFunc(flag.EnumSlice(), func(value string) bool { return value != flag.Default })]
	case flag.Name == "log-level":
		return "error"
	case kind == reflect.TypeFor[time.Duration]() || flag.PlaceHolder == "TIME":
		return "7s"
	}
	return "7"
}

// withoutVariable is the flags that would do harm if they took a variable that was set for another run.
var withoutVariable = []string{"rebalance --policy", "restore --table", "repair --discard-history", "repair --accept-loss"}

func TestEveryFlagHasItsVariable(t *testing.T) {
	parser := newParser[Millrace]("millrace")
	// The value is read whether or not the rest of the command line is complete.
	valueAfter := func(t *testing.T, name string, args []string) any {
		parsed, err := kong.Trace(parser, args)
		require.NoError(t, err)
		require.NoError(t, parsed.Error)
		require.NoError(t, parsed.Reset())
		_, err = parsed.Apply()
		require.NoError(t, err)
		flags := parsed.Flags()
		return flags[slices.IndexFunc(flags, func(f *kong.Flag) bool { return f.Name == name })].Target.Interface()
	}
	for _, command := range parser.Model.Leaves(false) {
		for _, flag := range slices.Concat(command.AllFlags(false)[1:]...) {
			name := command.Path() + " --" + flag.Name
			if slices.Contains(withoutVariable, name) {
				continue
			}
			t.Run(name, func(t *testing.T) {
				path := strings.Fields(command.Path())
				unset := valueAfter(t, flag.Name, path)
				given := valueAfter(t, flag.Name, append(path, "--"+flag.Name+"="+sample(flag)))
				require.NotEqual(t, unset, given)
				t.Setenv("MILLRACE_"+strings.ToUpper(strings.ReplaceAll(flag.Name, "-", "_")), sample(flag))
				require.Equal(t, given, valueAfter(t, flag.Name, path))
			})
		}
	}
}

func TestAnOrderTakesNoBlanks(t *testing.T) {
	for _, args := range [][]string{
		{"rebalance", "--count", "0"}, {"rebalance", "--split-size", "0"}, {"rebalance", "--policy", ""}, {"partition", "split", "1", "--key", ""},
	} {
		_, err := newParser[Millrace]("millrace").Parse(args)
		require.ErrorContains(t, err, args[len(args)-2]+" cannot be zero or empty")
	}
}

func TestErrorsCannotSteerATerminal(t *testing.T) {
	require.Equal(t, "\"no key \\x1b[2J\"\nadvice", printableLines("no key \x1b[2J\nadvice"))
}

func TestConfigurationPageListsEveryFlag(t *testing.T) {
	page, err := os.ReadFile("../../docs/configuration.md")
	require.NoError(t, err)
	var flags []string
	for _, command := range newParser[Millrace]("millrace").Model.Leaves(false) {
		for _, flag := range slices.Concat(command.AllFlags(true)...) {
			flags = append(flags, "--"+flag.Name)
		}
	}
	documented := regexp.MustCompile(`--[a-z][a-z0-9-]*`).FindAllString(string(page), -1)
	distinct := func(names []string) []string { return slices.Compact(slices.Sorted(slices.Values(names))) }
	require.Equal(t, distinct(flags), distinct(documented))
}
