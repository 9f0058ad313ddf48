package policycmd

import (
	"cmp"
	"strings"

	"github.com/spf13/cobra"

	"github.com/firma-composio/caddy-firma/internal/cli/term"
	"github.com/firma-composio/caddy-firma/internal/policy/tools/suggest"
	"github.com/firma-composio/caddy-firma/policies"
)

func suggestCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "suggest [AUDIT_FOLDER...]",
		Short: "Writes a least-privilege policy from a monitor run",
		Long: `Writes Cedar that permits each agent what the log shows it sent, and nothing else.
It is a whole policy, to use instead of a profile. Read it before you enforce it.`,
		Example: `  caddy firma policy suggest > policy.cedar
  caddy firma policy suggest --agent assistant --since 7d /var/log/firma`,
	}
	asJSON, logs := term.JSONFlag(cmd), excerptFlags(cmd)
	// Only the catalogs matter, so the project's own policy need not load.
	chosen := &choice{profile: policies.DefaultProfile}
	cmd.RunE = chosen.runE(func(cmd *cobra.Command, w workspace, dirs []string) error {
		drafting := suggest.New(w.Rules.Tools)
		damage, err := readLogs(cmd, dirs, logs, drafting.Add)
		if err != nil {
			return err
		}
		suggestion, err := drafting.Suggest()
		if err != nil {
			return err
		}
		if len(suggestion.Gaps) > 0 && !*asJSON {
			term.Note(cmd, "Note: the policy leaves out %s of call, listed at its end.",
				term.Count(len(suggestion.Gaps), "kind"))
		}
		write := func(p term.Printer, s suggest.Suggestion) {
			p.Line("%s", term.Markup(strings.TrimSuffix(s.Cedar, "\n")))
		}
		return cmp.Or(term.Show(cmd, *asJSON, suggestion, write), damage)
	})
	return cmd
}
