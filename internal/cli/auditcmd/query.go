package auditcmd

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/firma-composio/caddy-firma/internal/audit"
	"github.com/firma-composio/caddy-firma/internal/cli/term"
)

func queryCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "query [FOLDER...]",
		Short: "Searches the log",
		Long: "Prints the events that match every filter. Several logs are merged by time.\n" +
			"Signatures are not checked: verify does that.",
		Example: `  caddy firma audit query --decision deny,abort --since 24h
  caddy firma audit query --tool GMAIL_SEND_EMAIL --user alice@example.com --json
  caddy firma audit query replica-1 replica-2 --outcome unknown --count`,
	}
	filter, asJSON := filterFlags(cmd), cmd.Flags().Bool("json", false, linesUsage)
	onlyCount := cmd.Flags().Bool("count", false, "print only how many events match")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if err := complete(cmd, filter); err != nil {
			return err
		}
		out, count := newPrinter(cmd.OutOrStdout(), *asJSON), 0
		damage, err := Read(cmd, args, *filter, func(line *audit.Line) error {
			if count++; *onlyCount {
				return nil
			}
			return out.print(line)
		})
		if err != nil {
			return cmp.Or(err, out.Flush())
		}
		if *onlyCount {
			_, _ = fmt.Fprintln(out, count) // Flush reports a failure
		} else if count == 0 && !*asJSON {
			term.Note(cmd, "No event matches.")
		}
		return errors.Join(out.Flush(), damage)
	}
	return cmd
}

func tailCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "tail [FOLDER]",
		Short: "Prints the newest events, and follows the log",
		Example: `  caddy firma audit tail -n 50
  caddy firma audit tail -f --agent assistant --decision deny,would_deny`,
		Args: cobra.MaximumNArgs(1),
	}
	filter, asJSON := filterFlags(cmd), cmd.Flags().Bool("json", false, linesUsage)
	n := cmd.Flags().UintP("lines", "n", 10, "how many past events to print")
	follow := cmd.Flags().BoolP("follow", "f", false, "go on printing events as they are written")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		dirs, err := folders(cmd, args)
		if err := cmp.Or(err, complete(cmd, filter)); err != nil {
			return err
		}
		out := newPrinter(cmd.OutOrStdout(), *asJSON)
		for lines, err := range audit.Tail(cmd.Context(), dirs[0], int(*n), *filter) {
			for i := range lines {
				_ = out.print(&lines[i]) // Flush reports a failure
			}
			if err := errors.Join(withFolderHint(err), out.Flush()); err != nil {
				return err
			}
			if !*follow {
				if len(lines) == 0 && !*asJSON {
					term.Note(cmd, "No event in %s matches.", dirs[0])
				}
				break
			}
		}
		return nil
	}
	return cmd
}
