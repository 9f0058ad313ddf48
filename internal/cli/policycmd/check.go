package policycmd

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/firma-composio/caddy-firma/internal/cli/term"
	"github.com/firma-composio/caddy-firma/internal/cli/usage"
	"github.com/firma-composio/caddy-firma/internal/policy/analysis"
)

type checkReport struct {
	Valid bool     `json:"valid"`
	Files []string `json:"files"`
	Rules int      `json:"rules"`
	// Digest is the policy_digest of the events that this policy decides.
	Digest   string             `json:"digest,omitempty"`
	Errors   []string           `json:"errors"`
	Warnings []analysis.Warning `json:"warnings"`

	hasPermit bool
}

func checkCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "check [FILE|FOLDER...]",
		Short: "Validates a policy, and finds rules that can never match",
		Long: `Validates a policy as the proxy does when it loads, and warns of rules that can never match or never matter.
Exits with 1 if it would not load, and under --strict with 2 if there are warnings.`,
		Example: `  caddy firma policy check
  caddy firma policy check --strict policies/
  caddy firma policy check --profile generic extra.cedar`,
	}
	chosen, asJSON := policyFlags(cmd), term.JSONFlag(cmd)
	strict := cmd.Flags().Bool("strict", false, "fail on warnings")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		chosen.patterns = append(chosen.patterns, args...)
		w, err := chosen.open(cmd)
		if err == nil {
			err = w.checkAgents()
		}
		if err != nil {
			if *asJSON {
				err = errors.Join(err,
					term.JSON(cmd, checkReport{Files: w.files, Errors: strings.Split(err.Error(), "\n")}))
			}
			return err
		}
		set := w.Rules.Policy
		report := checkReport{
			Valid: true, Files: w.files, Rules: set.Len(), Digest: set.Digest(),
			Warnings: analysis.Warnings(set), hasPermit: set.HasPermit(),
		}
		if err := term.Show(cmd, *asJSON, report, printCheck); err != nil || !*strict || report.Warnings == nil {
			return err
		}
		return usage.Exit(cmd, statusNo)
	}
	return cmd
}

func (w workspace) checkAgents() error {
	for _, agent := range w.Agents {
		_, err := w.Caller(agent.Name, "")
		if err = errors.Join(err, w.Rules.CheckScopes(agent.Rights)); err != nil {
			return fmt.Errorf("%s: agent %s: %w", w.project.Path, agent.Name, err)
		}
	}
	return nil
}

func printCheck(p term.Printer, r checkReport) {
	for _, warning := range r.Warnings {
		p.Line("%s %s", p.Paint(term.Yellow, "warning:"), warning.String())
	}
	p.Line("%s %s and %s in %s", p.Paint(term.Green, "Valid:"),
		term.Count(r.Rules, "rule"), term.Count(len(r.Warnings), "warning"), list(r.Files))
	if !r.hasPermit {
		p.Line("With no permit, every action is refused. Add one, " +
			"or load this beside the policy that `caddy firma config` writes.")
	}
}
