package policycmd

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/firma-composio/caddy-firma/internal/audit"
	"github.com/firma-composio/caddy-firma/internal/cli/term"
	"github.com/firma-composio/caddy-firma/internal/cli/usage"
	"github.com/firma-composio/caddy-firma/internal/pipeline/action"
	"github.com/firma-composio/caddy-firma/internal/policy"
	"github.com/firma-composio/caddy-firma/internal/policy/analysis"
	"github.com/firma-composio/caddy-firma/internal/policy/tools/replay"
	"github.com/firma-composio/caddy-firma/internal/storage/keystore"
	"github.com/firma-composio/caddy-firma/policies"
)

func replayCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "replay [AUDIT_FOLDER...]",
		Short: "Shows what a policy would change in past logs",
		Long: `Compares what became of each logged request with what would have, had the policy been enforced.
The log keeps no arguments, recipients or history, so a new rule that needs them gives "cannot tell".
Under --strict, exits with 2 if anything would change, and with 3 if that cannot be told.`,
		Example: `  caddy firma policy replay --policy draft.cedar
  caddy firma policy replay --was old.cedar --since 7d --strict
  caddy firma policy replay --profile read-only replica-1 replica-2 --json`,
	}
	chosen := policyFlags(cmd)
	asJSON := term.JSONFlag(cmd)
	logs := excerptFlags(cmd)
	was := choice{base: "."}
	cmd.Flags().StringArrayVar(&was.patterns, "was", nil, "the `files` of the policy that decided the log, "+
		"if it is neither a profile nor the config's: its verdicts settle the rules that both share")
	strict := cmd.Flags().Bool("strict", false, "fail unless nothing would change")
	cmd.RunE = chosen.runE(func(cmd *cobra.Command, w workspace, dirs []string) (err error) {
		options := replay.Options{Policy: w.Rules.Policy}
		if options.Earlier, err = earlierPolicies(w, was); err != nil {
			return err
		}
		if len(analysis.Selectors(options.Policy)) > 0 {
			if err := loadSelectors(cmd, w, &options); err != nil {
				term.Note(cmd,
					"Note: users and accounts in the log can be compared only with the proxy's storage: %v", err)
			}
		}
		replaying := replay.New(options)
		damage, err := readLogs(cmd, dirs, logs, replaying.Add)
		if err != nil {
			return err
		}
		report := replaying.Report()
		switch err := cmp.Or(term.Show(cmd, *asJSON, report, printReplay), damage); {
		case err != nil, !*strict, report.Unchanged == report.Actions:
			return err
		case report.Changed+report.BeyondPolicy > 0:
			return usage.Exit(cmd, statusNo)
		default:
			return usage.Exit(cmd, statusUndecided)
		}
	})
	return cmd
}

func earlierPolicies(w workspace, was choice) (sets []*policy.Set, err error) {
	choices := []choice{was}
	for _, name := range policies.ProfileNames {
		choices = append(choices, choice{profile: name})
	}
	for _, c := range choices {
		set, err := c.compile(w.Engine)
		if err != nil {
			return nil, err
		}
		sets = append(sets, set)
	}
	// A policy that does not load has decided nothing.
	if set, err := policy.Compile(w.project.Enforce.Policies, w.Rules.Tools); err == nil {
		sets = append(sets, set)
	}
	return sets, nil
}

func loadSelectors(cmd *cobra.Command, w workspace, options *replay.Options) error {
	key, err := w.project.Key(cmd.Context(), keystore.SelectorKey)
	if err != nil {
		return err
	}
	options.Selectors = audit.NewSelectors(key)
	options.Signers, err = w.project.AuditKeys(cmd.Context())
	return err
}

// maxRows bounds each section, since tunnels and mapped requests can have any number of resources.
const maxRows = 25

func printReplay(p term.Printer, r replay.Report) {
	for changes := r.Changes; len(changes) > 0; {
		title := titleOf(changes[0])
		end := slices.IndexFunc(changes, func(c replay.Change) bool { return titleOf(c) != title })
		if end < 0 {
			end = len(changes)
		}
		printSection(p, title, changes[:end])
		changes = changes[end:]
	}
	if r.Unchanged == r.Actions {
		p.Line("%s for %s.", p.Paint(term.Green, "No change"), term.Count(r.Actions, "action"))
	} else {
		summary := fmt.Sprintf("%s changed, %s unchanged", term.Number(r.Changed), term.Number(r.Unchanged))
		if r.CannotTell > 0 {
			summary += ", " + term.Number(r.CannotTell) + " cannot tell"
		}
		if r.BeyondPolicy > 0 {
			summary += ", " + term.Number(r.BeyondPolicy) + " beyond policy"
		}
		p.Line("%s: %s.", term.Count(r.Actions, "action"), summary)
	}
	if r.Cleared > 0 {
		p.Line("The policy allows %s that only monitor mode let through.", term.Count(r.Cleared, "action"))
	}
}

var (
	pastTense = map[replay.Outcome]string{
		replay.Sent: "Was sent", replay.Held: "Needed approval", replay.Refused: "Was refused",
	}
	conditional = map[replay.Outcome]string{
		replay.Sent: "would be sent", replay.Held: "would need approval",
		replay.Refused: "would be refused", replay.CannotTell: "cannot tell now",
	}
)

func titleOf(c replay.Change) string {
	if c.BeyondPolicy {
		return "Was sent by monitor mode, would be refused under any policy"
	}
	return pastTense[c.Was] + ", " + conditional[c.Now]
}

func printSection(p term.Printer, title string, changes []replay.Change) {
	p.Line("%s", p.Paint(term.Bold, title))
	table, end := p.Table()
	for _, c := range changes[:min(len(changes), maxRows)] {
		table.Line("%11s\t%s\t%s\t%s",
			term.Number(c.Count), c.Agent, strings.TrimPrefix(c.Resource, action.Scheme), causeOf(c))
	}
	end()
	if len(changes) > maxRows {
		p.Line("  and %s more, which --json lists", term.Number(len(changes)-maxRows))
	}
	p.Line("")
}

func causeOf(c replay.Change) string {
	switch rules := list(c.Rules); {
	case c.Reason == action.BatchAtomicity:
		return "with another action in its batch"
	case c.Now == replay.CannotTell:
		return rules + " needs " + list(c.Needs)
	case c.Reason == action.PolicyDenied:
		return cmp.Or(rules, "no rule permits it")
	default:
		return strings.TrimSpace(string(c.Reason) + " " + rules)
	}
}
