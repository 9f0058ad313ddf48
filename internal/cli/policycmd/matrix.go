package policycmd

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/firma-composio/caddy-firma/internal/cli/term"
	"github.com/firma-composio/caddy-firma/internal/cli/usage"
	"github.com/firma-composio/caddy-firma/internal/identity"
	"github.com/firma-composio/caddy-firma/internal/pipeline/action"
	"github.com/firma-composio/caddy-firma/internal/policy/analysis"
	"github.com/firma-composio/caddy-firma/internal/policy/tools/matrix"
	"github.com/firma-composio/caddy-firma/internal/spelling"
)

type agentMatrix struct {
	Agent  string                    `json:"agent"`
	Counts map[analysis.Decision]int `json:"counts"`
	Tools  []matrix.Row              `json:"tools"`
}

// maxUnfilteredTools is the most that are listed one by one when no filter asks for them.
const maxUnfilteredTools = 1000

func matrixCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "matrix",
		Short: "Shows what an agent can do, tool by tool",
		Long: `Shows what each agent can expect of every tool and of Composio's own routes, by its capability and the policy.
All but "depends" hold whatever the arguments, account, history and time are.`,
		Example: `  caddy firma policy matrix --agent assistant --toolkit gmail
  caddy firma policy matrix --class 'calendar.*' --only allowed,depends
  caddy firma policy matrix --profile read-only --json`,
		Args: cobra.NoArgs,
	}
	chosen, asJSON := policyFlags(cmd), term.JSONFlag(cmd)
	q := new(matrixQuestion)
	cmd.Flags().StringSliceVar(&q.agents, "agent", nil, "these agents (default: all in the config, or local)")
	cmd.Flags().StringSliceVar(&q.toolkits, "toolkit", nil, "only these toolkits")
	usage.Choices(cmd, &q.classes, "class", action.Classes,
		"only tools that can have these `classes`; calendar.* works")
	usage.Choices(cmd, &q.decisions, "only", matrix.Decisions,
		"only allowed, limited, needs_approval, depends or never")
	credentialFlags(cmd, &q.token)
	timeFlag(cmd, &q.at, "only at this `time`, like 2026-08-01T09:30:00+02:00")
	cmd.RunE = chosen.runE(func(cmd *cobra.Command, w workspace, _ []string) error {
		report, err := q.ask(cmd, w)
		if err != nil {
			return err
		}
		if len(q.toolkits)+len(q.classes)+len(q.decisions) == 0 && len(report[0].Tools) > maxUnfilteredTools {
			return term.Show(cmd, *asJSON, report, printToolkits)
		}
		return term.Show(cmd, *asJSON, report, printMatrix)
	})
	return cmd
}

// matrixQuestion is what matrix's flags ask.
type matrixQuestion struct {
	agents, toolkits []string
	classes          []action.Class
	decisions        []analysis.Decision
	token            identity.Rights
	at               time.Time
}

func (q *matrixQuestion) hides(row matrix.Row) bool {
	isWanted := func(class action.Class) bool { return q.classes == nil || slices.Contains(q.classes, class) }
	return len(q.toolkits) > 0 && !slices.Contains(q.toolkits, row.Toolkit) ||
		len(q.decisions) > 0 && !slices.Contains(q.decisions, row.Decision) ||
		!isWanted(row.Class) && !slices.ContainsFunc(row.Also, isWanted)
}

func (q *matrixQuestion) ask(cmd *cobra.Command, w workspace) (report []agentMatrix, err error) {
	for _, toolkit := range q.toolkits {
		if known := w.Rules.Tools.NamedToolkits(); !slices.Contains(known, toolkit) {
			return nil, spelling.Unknown("toolkit", toolkit, known)
		}
	}
	if len(q.agents) == 0 {
		if q.agents = w.agentNames(); len(q.agents) == 0 {
			q.agents = []string{identity.LocalAgent}
		}
	}
	progress := term.NewProgress(cmd.ErrOrStderr())
	defer progress.Done()
	for i, agent := range q.agents {
		progress.Set("Judging agent %d of %d", i+1, len(q.agents))
		caller, err := w.caller(cmd, agent, "", q.token)
		if err != nil {
			return nil, err
		}
		rows := slices.DeleteFunc(matrix.At(w.Rules, caller, q.at), q.hides)
		m := agentMatrix{Agent: caller.Agent, Counts: map[analysis.Decision]int{}, Tools: rows}
		for _, row := range m.Tools {
			m.Counts[row.Decision]++
		}
		report = append(report, m)
	}
	return report, nil
}

var decisionColours = map[analysis.Decision]term.Colour{analysis.Allowed: term.Green, analysis.Never: term.Red}

func printMatrix(p term.Printer, report []agentMatrix) {
	for i, m := range report {
		if i > 0 {
			p.Line("")
		}
		table, end := p.Table()
		for _, decision := range matrix.Decisions {
			name := strings.ReplaceAll(string(decision), "_", " ")
			for _, row := range m.Tools {
				if row.Decision == decision {
					painted := p.Paint(cmp.Or(decisionColours[decision], term.Yellow), name)
					table.Line("%s\t%s\t%s\t%s", painted, row.Slug, row.Class, reasonOf(row))
				}
			}
		}
		end()
		p.Line("%s %s", p.Paint(term.Bold, "Agent "+m.Agent+":"), describeCounts(m.Counts))
	}
}

// printToolkits sums each toolkit on one line. An agent's rows are sorted by toolkit.
func printToolkits(p term.Printer, report []agentMatrix) {
	for _, m := range report {
		table, end := p.Table()
		counts := map[analysis.Decision]int{}
		for i, row := range m.Tools {
			if counts[row.Decision]++; i+1 == len(m.Tools) || m.Tools[i+1].Toolkit != row.Toolkit {
				table.Line("%s\t%s", row.Toolkit, describeCounts(counts))
				clear(counts)
			}
		}
		end()
		p.Line("%s %s\n", p.Paint(term.Bold, "Agent "+m.Agent+":"), describeCounts(m.Counts))
	}
	p.Line("To list single tools, add --toolkit, --class, --only or --json.")
}

func describeCounts(counts map[analysis.Decision]int) string {
	var parts []string
	for _, decision := range matrix.Decisions {
		if counts[decision] > 0 {
			parts = append(parts, term.Number(counts[decision])+" "+strings.ReplaceAll(string(decision), "_", " "))
		}
	}
	return cmp.Or(list(parts), "no tool fits the filters")
}

func reasonOf(row matrix.Row) string {
	var needs string
	if len(row.Needs) > 0 {
		needs = "on " + list(row.Needs)
	}
	parts := slices.DeleteFunc([]string{needs, list(row.Rules), row.Capability}, func(part string) bool {
		return part == ""
	})
	return cmp.Or(strings.Join(parts, "; "), "no rule permits it")
}
