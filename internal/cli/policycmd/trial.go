package policycmd

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/firma-composio/caddy-firma/internal/audit"
	"github.com/firma-composio/caddy-firma/internal/cli/term"
	"github.com/firma-composio/caddy-firma/internal/cli/usage"
	"github.com/firma-composio/caddy-firma/internal/pipeline/action"
)

// trialReport sums up the actions that one trial policy judged beside one policy in force.
type trialReport struct {
	Trial       string             `json:"trial_digest"`
	Policy      string             `json:"policy_digest"`
	Actions     int                `json:"actions"`
	Different   int                `json:"different"`
	Differences []*trialDifference `json:"differences"`

	groups map[string]*trialDifference
}

type trialDifference struct {
	Count    int            `json:"count"`
	Agent    string         `json:"agent"`
	Resource string         `json:"resource"`
	Was      action.Verdict `json:"was"`
	Would    action.Verdict `json:"would"`
	Rules    []string       `json:"rules,omitempty"`
	// Example is the id of the latest such request.
	Example string `json:"example"`
}

func trialCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "trial [AUDIT_FOLDER...]",
		Short: "Sums up where the trial policy differs from the one in force",
		Long: `The option trial has the proxy judge each action by a second policy, which changes nothing.
This reads the log, and reports on the latest trial. Under --strict, exits with 2 if it differs anywhere.`,
		Example: `  caddy firma policy trial
  caddy firma policy trial --since 7d --strict replica-1 replica-2`,
	}
	asJSON, logs := term.JSONFlag(cmd), excerptFlags(cmd)
	strict := cmd.Flags().Bool("strict", false, "fail unless the two policies always agreed")
	cmd.RunE = func(cmd *cobra.Command, dirs []string) error {
		var latest *trialReport
		reports := map[[2]string]*trialReport{}
		damage, err := readLogs(cmd, dirs, logs, func(e *audit.Event) {
			if e.Trial == nil {
				return
			}
			key := [2]string{e.Trial.Digest, e.PolicyDigest}
			if reports[key] == nil {
				reports[key] = &trialReport{Trial: key[0], Policy: key[1], groups: map[string]*trialDifference{}}
			}
			latest = reports[key]
			latest.add(e)
		})
		if err != nil {
			return err
		}
		if latest == nil {
			return errors.New("no trial judged these events: add `trial FILE` to the config, and let the agent run")
		}
		if len(reports) > 1 {
			term.Note(cmd, "Note: this leaves out %s, which --until can select.",
				term.Count(len(reports)-1, "earlier trial"))
		}
		latest.Differences = slices.SortedFunc(maps.Values(latest.groups), func(a, b *trialDifference) int {
			return cmp.Or(b.Count-a.Count, cmp.Compare(a.Resource, b.Resource), cmp.Compare(a.Example, b.Example))
		})
		err = cmp.Or(term.Show(cmd, *asJSON, latest, printTrial), damage)
		if err != nil || !*strict || latest.Different == 0 {
			return err
		}
		return usage.Exit(cmd, statusNo)
	}
	return cmd
}

func (r *trialReport) add(e *audit.Event) {
	r.Actions++
	t := e.Trial
	if t.Would == "" {
		return
	}
	r.Different++
	key := strings.Join(append([]string{e.Agent, e.Resource, string(t.Was), string(t.Would)}, t.Rules...), "\n")
	if r.groups[key] == nil {
		r.groups[key] = &trialDifference{
			Agent: e.Agent, Resource: e.Resource, Was: t.Was, Would: t.Would, Rules: t.Rules,
		}
	}
	r.groups[key].Count++
	r.groups[key].Example = e.RequestID
}

func printTrial(p term.Printer, r *trialReport) {
	p.Line("Trial %s judged %s beside policy %s, and differs on %s.",
		r.Trial, term.Count(r.Actions, "action"), r.Policy, term.Number(r.Different))
	if r.Different == 0 {
		return
	}
	p.Line("")
	table, end := p.Table()
	table.Line("COUNT\tAGENT\tRESOURCE\tIN FORCE\tTRIAL\tRULES\tLATEST REQUEST")
	for _, d := range r.Differences {
		rules := list(d.Rules)
		if rules == "" && d.Would == action.VerdictDeny {
			rules = "(no permit)"
		}
		table.Line("%s\t%s\t%s\t%s\t%s\t%s\t%s",
			term.Number(d.Count), d.Agent, d.Resource, d.Was, d.Would, rules, d.Example)
	}
	end()
}
