// Package catalogcmd is `caddy firma catalog`.
package catalogcmd

import (
	"errors"
	"fmt"
	"io/fs"
	"strings"

	"github.com/spf13/cobra"

	"github.com/firma-composio/caddy-firma/catalogs"
	"github.com/firma-composio/caddy-firma/internal/cli/usage"
	"github.com/firma-composio/caddy-firma/internal/composio/refresh"
	"github.com/firma-composio/caddy-firma/internal/spelling"
)

// Command returns the catalog command and its subcommands.
func Command() *cobra.Command {
	return usage.Group(&cobra.Command{
		Use:   "catalog",
		Short: "Lists, checks, compares and refreshes tool catalogs",
		Long:  `A catalog gives each tool of a Composio toolkit its class.`,
		Example: `  caddy firma catalog list gmail
  caddy firma catalog refresh github`,
	}, listCommand(), validateCommand(), diffCommand(), refreshCommand())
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
	err = spelling.Unknown("built-in toolkit", name, catalogs.BuiltinNames())
	return nil, fmt.Errorf("%w (for a catalog of your own, give its path)", err)
}

func isPinned(toolkit string) bool {
	_, err := fs.Stat(catalogs.Builtin, toolkit+".json")
	return err == nil
}
