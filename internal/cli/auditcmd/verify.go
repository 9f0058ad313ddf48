package auditcmd

import (
	"fmt"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/firma-composio/caddy-firma/internal/audit"
	"github.com/firma-composio/caddy-firma/internal/cli/term"
)

func verifyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "verify [FOLDER...]",
		Short: "Checks that no event was changed, removed or reordered",
		Long: "Checks that no event was changed, removed or reordered, and names the first line that was.\n" +
			"Only the keys in Caddy's storage, or those given with --key, are trusted.\n" +
			"That the newest events are all there can be shown only with --checkpoint.",
		Example: `  caddy firma audit verify
  caddy firma audit verify /var/log/firma --checkpoint monday.checkpoint
  caddy firma audit verify --key audit.pub replica-1 replica-2 replica-3`,
	}
	given, asJSON := keyFlag(cmd), term.JSONFlag(cmd)
	notes := cmd.Flags().StringArray("checkpoint", nil,
		"a checkpoint `file` that one of the logs must reach (repeatable)")
	accepted := cmd.Flags().UintSlice("accept-lost", nil,
		"accept the lost journal that the event with this `seq` reports")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		dirs, err := folders(cmd, args)
		if err != nil {
			return err
		}
		progress := term.NewProgress(cmd.ErrOrStderr())
		options := audit.VerifyOptions{Progress: func(dir string, done, total int64) {
			progress.Set("verifying %s: %d%% of %s", dir, 100*done/total, humanize.IBytes(uint64(total)))
		}}
		options.AcceptLost = *accepted
		if options.Keys, err = trustedKeys(cmd, *given); err != nil {
			return err
		}
		if options.Checkpoints, err = readCheckpoints(*notes, options.Keys); err != nil {
			return err
		}
		report, err := audit.Verify(cmd.Context(), dirs, options)
		progress.Done()
		if err != nil {
			return withFolderHint(err)
		}
		err = term.Show(cmd, *asJSON, report, printReport)
		if !report.OK {
			return fmt.Errorf("the log does not verify: %s", term.Text(report.Faults[0].Error()))
		}
		return err
	}
	return cmd
}

func printReport(p term.Printer, report audit.Report) {
	for _, log := range report.Logs {
		if !log.OK {
			p.Line("%s %s", p.Paint(term.Red, "FAILED"), log.Dir)
		} else {
			p.Line("%s %s: %s in %s, seq %d to %d of chain %s, signed by %s",
				p.Paint(term.Green, "ok"), log.Dir, term.Count(int(log.Events), "event"), term.Count(log.Files, "file"),
				log.FirstSeq, log.LastSeq, log.Chain, strings.Join(log.Keys, ", "))
			if log.FirstSeq > 1 {
				p.Line("  earlier events were retired, as the log itself records")
			}
			if log.Checkpoint > 0 {
				p.Line("  complete up to the checkpoint at seq %d", log.Checkpoint)
			} else {
				p.Line("  %s",
					p.Paint(term.Dim, "no checkpoint confirms it, so events cut from the end would not show"))
			}
		}
		for _, note := range log.Notes {
			p.Line("  %s %s", p.Paint(term.Yellow, "note:"), note)
		}
	}
	for _, fault := range report.Faults {
		p.Line("%s", fault.Error())
	}
}
