package auditcmd

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/firma-composio/caddy-firma/internal/audit"
	"github.com/firma-composio/caddy-firma/internal/audit/keys"
	"github.com/firma-composio/caddy-firma/internal/audit/seal"
	"github.com/firma-composio/caddy-firma/internal/cli/term"
	"github.com/firma-composio/caddy-firma/internal/storage/textfile"
)

func checkpointCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "checkpoint [FOLDER]",
		Short: "Prints a signed note of where the log ends",
		Long: "Prints a signed note of where the log ends. Keep it on another machine: with it, verify\n" +
			"also finds a log that was cut short or rewritten. The proxy may be running or not.",
		Example: `  caddy firma audit checkpoint /var/log/firma > monday.checkpoint
  caddy firma audit verify /var/log/firma --checkpoint monday.checkpoint`,
		Args: cobra.MaximumNArgs(1),
	}
	given := keyFlag(cmd)
	asJSON := cmd.Flags().Bool("json", false, "print the chain, seq and root beside the note, as JSON")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		dirs, err := folders(cmd, args)
		if err != nil {
			return err
		}
		trusted, err := trustedKeys(cmd, *given)
		if err != nil {
			return err
		}
		note, err := audit.Checkpoint(dirs[0], trusted)
		if err != nil {
			return withFolderHint(err)
		}
		if !*asJSON {
			_, err = cmd.OutOrStdout().Write(note)
			return err
		}
		head, err := seal.OpenNote(note, trusted)
		if err != nil {
			return err
		}
		return term.JSON(cmd, struct {
			seal.Head
			Note string `json:"note"`
		}{head, string(note)})
	}
	return cmd
}

func readCheckpoints(paths []string, trusted keys.Set) (heads []seal.Head, err error) {
	for _, path := range paths {
		text, err := textfile.Read(path)
		if err != nil {
			return nil, err
		}
		head, err := seal.OpenNote(text, trusted)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
		heads = append(heads, head)
	}
	return heads, nil
}
