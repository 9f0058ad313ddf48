// Package auditcmd is the commands that read and check the audit log.
package auditcmd

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"

	"github.com/spf13/cobra"

	"github.com/firma-composio/caddy-firma/internal/audit"
	"github.com/firma-composio/caddy-firma/internal/cli/project"
	"github.com/firma-composio/caddy-firma/internal/cli/term"
	"github.com/firma-composio/caddy-firma/internal/cli/usage"
)

// Command returns `audit` with its subcommands.
func Command() *cobra.Command {
	return usage.Group(&cobra.Command{
		Use:   "audit",
		Short: "Verifies, searches and follows the audit log",
		Example: `  caddy firma audit tail -f
  caddy firma audit query --decision deny --since 1h
  caddy firma audit verify /var/log/firma`,
	}, verifyCommand(), queryCommand(), tailCommand(),
		checkpointCommand(), keysCommand(), rotateCommand())
}

// folders returns the audit folders that the arguments name, or else the project's.
// The config is read only when it is needed, so that a copy of a log can be checked anywhere.
func folders(cmd *cobra.Command, args []string) ([]string, error) {
	if len(args) > 0 {
		return args, nil
	}
	p, err := project.Of(cmd)
	if err != nil {
		return nil, err
	}
	dir, err := p.Audit.Folder()
	return []string{dir}, err
}

// Read gives take each event that a filter selects, in the logs that args name or else the project's.
// Unreadable lines are passed over, and then returned as damage.
func Read(cmd *cobra.Command, args []string, filter audit.Filter, take func(*audit.Line) error) (damage, err error) {
	dirs, err := folders(cmd, args)
	if err != nil {
		return nil, err
	}
	for line, err := range audit.Query(cmd.Context(), dirs, filter) {
		if fault, ok := errors.AsType[audit.Fault](err); ok {
			damage = cmp.Or(damage, fmt.Errorf("%s: left out, with any others like it; run `caddy firma audit verify`",
				term.Text(fault.Error())))
			continue
		}
		if err == nil {
			err = take(line)
		}
		if err != nil {
			return nil, withFolderHint(err)
		}
	}
	return damage, nil
}

func withFolderHint(err error) error {
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, audit.ErrEmpty) {
		return fmt.Errorf("%w: run the agent through the proxy first, "+
			"run this in the project's folder, or name the folder that holds its log", err)
	}
	return err
}
