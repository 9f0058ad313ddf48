// Package usage makes every command answer a mistake on its command line alike: with the cause and a way forward.
package usage

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	caddycmd "github.com/caddyserver/caddy/v2/cmd"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/firma-composio/caddy-firma/internal/spelling"
)

// Group gives parent its subcommands. Left to itself, cobra answers a mistyped one with the help text and success.
func Group(parent *cobra.Command, commands ...*cobra.Command) *cobra.Command {
	parent.AddCommand(commands...)
	parent.DisableFlagsInUseLine = true
	parent.Args = cobra.ArbitraryArgs
	parent.FParseErrWhitelist.UnknownFlags = true // they belong to the mistyped command
	parent.RunE = func(cmd *cobra.Command, args []string) error {
		if len(args) == 0 {
			return cmd.Help()
		}
		var names []string
		for _, command := range commands {
			if !command.Hidden {
				names = append(names, command.Name())
			}
		}
		return spelling.Unknown(parent.Name()+" command", args[0], names)
	}
	return parent
}

// Exit ends a command with a status and no message, since the command has said it all.
func Exit(cmd *cobra.Command, status int) error {
	cmd.SilenceErrors = true
	// Caddy takes a status only from an error of its own type.
	return caddycmd.WrapCommandFuncForCobra(func(caddycmd.Flags) (int, error) { return status, nil })(cmd, nil)
}

// Explain rewords the flag and argument errors of cmd and of the commands below it.
func Explain(cmd *cobra.Command) {
	cmd.SetFlagErrorFunc(FlagError)
	explainArguments(cmd)
}

func explainArguments(cmd *cobra.Command) {
	if check := cmd.Args; check != nil {
		cmd.Args = func(cmd *cobra.Command, args []string) error {
			switch {
			case check(cmd, args) == nil:
				return withUsage(cmd, cmd.ValidateRequiredFlags())
			case len(args) == 0:
				return withUsage(cmd, errors.New("an argument is missing"))
			}
			return withUsage(cmd, fmt.Errorf("unexpected argument %q", args[len(args)-1]))
		}
	}
	for _, sub := range cmd.Commands() {
		explainArguments(sub)
	}
}

// FlagError rewords an error in a command's flags.
func FlagError(cmd *cobra.Command, err error) error {
	if invalid, ok := errors.AsType[*pflag.InvalidValueError](err); ok && invalid.GetFlag().Value.Type() == "func" {
		return fmt.Errorf("--%s: %w", invalid.GetFlag().Name, invalid.Unwrap()) // our own parser's words
	}
	unknown, ok := errors.AsType[*pflag.NotExistError](err)
	if !ok || unknown.GetSpecifiedShortnames() != "" {
		return fmt.Errorf("%w: `%s --help` lists the flags", err, cmd.CommandPath())
	}
	var names []string
	cmd.Flags().VisitAll(func(flag *pflag.Flag) { names = append(names, "--"+flag.Name) })
	return spelling.Unknown("flag", "--"+unknown.GetSpecifiedName(), names)
}

func withUsage(cmd *cobra.Command, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%w: the form is `%s`", err, strings.TrimSuffix(cmd.UseLine(), " [flags]"))
}

// Choice adds a flag whose value is one of the valid words.
func Choice(cmd *cobra.Command, target *string, name string, valid []string, help string) {
	cmd.Flags().Func(name, help, func(word string) error {
		if *target = word; !slices.Contains(valid, word) {
			return spelling.Unknown("value", word, valid)
		}
		return nil
	})
}

// Choices adds a flag that takes a list of the valid words. A final * stands for any ending.
func Choices[S ~string](cmd *cobra.Command, target *[]S, name string, valid []S, help string) {
	cmd.Flags().Func(name, help, func(list string) error {
		for word := range strings.FieldsFuncSeq(list, func(r rune) bool { return r == ',' }) {
			prefix, wild := strings.CutSuffix(word, "*")
			named := slices.DeleteFunc(slices.Clone(valid), func(candidate S) bool {
				return candidate != S(word) && (!wild || !strings.HasPrefix(string(candidate), prefix))
			})
			if len(named) == 0 {
				return spelling.Unknown("value", word, valid)
			}
			*target = append(*target, named...)
		}
		return nil
	})
}
