// Package doctorcmd is `caddy firma doctor`.
package doctorcmd

import (
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/firma-composio/caddy-firma/internal/cli/project"
	"github.com/firma-composio/caddy-firma/internal/cli/term"
)

type result string

const (
	passed result = "ok"
	warned result = "warn"
	failed result = "fail"
)

var colours = map[result]term.Colour{passed: term.Green, warned: term.Yellow, failed: term.Red}

type check struct {
	Name   string `json:"name"`
	Result result `json:"result"`
	Detail string `json:"detail"`
	Fix    string `json:"fix,omitempty"`
}

type report struct {
	Governed bool    `json:"governed"`
	Checks   []check `json:"checks"`
}

// useRun is the fix for most things.
const useRun = "run the command with `caddy firma run`, or take the variables of `caddy firma env`"

func pass(name, detail string) check { return check{Name: name, Result: passed, Detail: detail} }

func warn(name, detail, fix string) check { return check{name, warned, detail, fix} }

func fail(name, detail, fix string) check { return check{name, failed, detail, fix} }

// Command returns the doctor command.
func Command() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Proves that this shell's Composio traffic is governed",
		Long: `Follows this environment's proxy and CA variables as a client would, with requests that
the proxy refuses, so nothing reaches Composio. Exits with 1 if the traffic is not governed.`,
		Example: "  caddy firma run -- caddy firma doctor\n  eval \"$(caddy firma env)\" && caddy firma doctor --json",
		Args:    cobra.NoArgs,
	}
	asJSON := term.JSONFlag(cmd)
	cmd.RunE = project.RunE(func(cmd *cobra.Command, p *project.Project, _ []string) error {
		r := report{Checks: examine(cmd.Context(), p)}
		r.Governed = !slices.ContainsFunc(r.Checks, func(c check) bool { return c.Result == failed })
		if err := term.Show(cmd, *asJSON, r, printReport); err != nil || r.Governed {
			return err
		}
		return errors.New("this shell's Composio traffic is not governed")
	})
	return cmd
}

func printReport(p term.Printer, r report) {
	for _, c := range r.Checks {
		p.Line("%s  %-12s  %s", p.Paint(colours[c.Result], fmt.Sprintf("%-4s", c.Result)), c.Name, c.Detail)
		if c.Fix != "" {
			p.Line("%20s%s", "", p.Paint(term.Dim, c.Fix))
		}
	}
	if r.Governed {
		p.Line("This shell's Composio traffic is governed.")
	}
}
