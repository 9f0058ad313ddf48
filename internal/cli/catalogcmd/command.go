// Package catalogcmd is `caddy firma catalog`.
package catalogcmd

import (
	"errors"
	"fmt"
	"io/fs"
	"strings"

	"github.com/spf13/cobra"

	"github.com/firma-composio/caddy-firma/catalogs"
	"github.com/firma-composio/caddy-firma/internal/refresh"
	"github.com/firma-composio/caddy-firma/internal/suggest"
)

// Command returns the catalog command and its subcommands.
func Command() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "catalog",
		Short: "List, check, compare and refresh tool catalogs",
		Long: `A catalog gives each tool of a Composio toolkit its class, at one pinned version.
A tool that no catalog classifies is refused.`,
		Example: `  caddy firma catalog list gmail
  caddy firma catalog refresh github --version 20260801_00`,
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 {
				return cmd.Help()
			}
			var names []string
			for _, sub := range cmd.Commands() {
				names = append(names, sub.Name())
			}
			return suggest.Unknown("command", args[0], names)
		},
		Args: cobra.ArbitraryArgs,
	}
	cmd.AddCommand(listCommand(), validateCommand(), diffCommand(), refreshCommand())
	return cmd
}

func jsonFlag(cmd *cobra.Command) *bool { return cmd.Flags().Bool("json", false, "report as JSON") }

func builtinNames() ([]string, error) {
	set, err := catalogs.Load()
	if err != nil {
		return nil, err
	}
	var names []string
	for _, toolkit := range set.Toolkits() {
		names = append(names, toolkit.Name)
	}
	return names, nil
}

// open takes a bare word for a built-in toolkit, and anything with a dot or a slash for a file.
func open(name string) (*refresh.Pair, error) {
	if strings.ContainsAny(name, `./\`) {
		return refresh.Open(name)
	}
	pair, err := refresh.OpenBuiltin(name)
	if !errors.Is(err, fs.ErrNotExist) {
		return pair, err
	}
	names, err := builtinNames()
	if err != nil {
		return nil, err
	}
	return nil, fmt.Errorf("%w For a catalog of your own, give its path", suggest.Unknown("built-in toolkit", name, names))
}

func isBuiltin(toolkit string) bool {
	_, err := fs.Stat(catalogs.Builtin, toolkit+".json")
	return err == nil
}
