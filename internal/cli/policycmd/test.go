package policycmd

import (
	"fmt"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"

	"github.com/firma-composio/caddy-firma/internal/cli/term"
	"github.com/firma-composio/caddy-firma/internal/cli/usage"
	"github.com/firma-composio/caddy-firma/internal/policy/tools/policytest"
	"github.com/firma-composio/caddy-firma/internal/storage/textfile"
)

type testReport struct {
	Passed int                 `json:"passed"`
	Failed int                 `json:"failed"`
	Cases  []policytest.Result `json:"cases"`
}

func testCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "test [FILE|FOLDER...]",
		Short: "Runs tests of a policy",
		Long: `Runs the cases in *.test.yaml files, by default all in and below this folder. Exits with 2 if any fails.

  version: 1
  cases:
    - name: mail to a colleague waits for a person
      call: GMAIL_SEND_EMAIL
      args: {to: a@example.com}
      expect: needs_approval      # or allow, deny, pass, or a reason code
    - name: nothing leaves after a document was read
      steps:
        - {call: NOTION_FETCH_DATA, expect: allow}
        - {call: SLACK_SEND_MESSAGE, expect: deny, rule: nothing-out}`,
		Example: `  caddy firma policy test
  caddy firma policy test -v policies/mail.test.yaml --policy draft.cedar`,
	}
	chosen, asJSON := policyFlags(cmd), term.JSONFlag(cmd)
	verbose := cmd.Flags().BoolP("verbose", "v", false, "list the cases that pass too")
	cmd.RunE = chosen.runE(func(cmd *cobra.Command, w workspace, args []string) error {
		files, err := readTests(args)
		if err != nil {
			return err
		}
		report, err := runTests(cmd, w, files, chosen.isMade())
		if err != nil {
			return err
		}
		asText := func(p term.Printer, r testReport) { printTests(p, r, *verbose) }
		if err := term.Show(cmd, *asJSON, report, asText); err != nil || report.Failed == 0 {
			return err
		}
		return usage.Exit(cmd, statusNo)
	})
	return cmd
}

func readTests(patterns []string) (files []*policytest.File, err error) {
	if len(patterns) == 0 {
		patterns = []string{"."}
	}
	for _, pattern := range patterns {
		found, err := textfile.Expand(".", pattern, policytest.Ending)
		if err != nil {
			return nil, fmt.Errorf("%w: `caddy firma policy test --help` shows a test file", err)
		}
		for _, f := range found {
			file, err := policytest.Parse(f.Name, f.Text)
			if err != nil {
				return nil, err
			}
			if !slices.ContainsFunc(files, func(other *policytest.File) bool { return other.Name == f.Name }) {
				files = append(files, file)
			}
		}
	}
	return files, nil
}

func runTests(
	cmd *cobra.Command, w workspace, files []*policytest.File, overridden bool,
) (report testReport, err error) {
	progress := term.NewProgress(cmd.ErrOrStderr())
	defer progress.Done()
	for i, file := range files {
		progress.Set("Testing file %d of %d", i+1, len(files))
		engine := w.Engine
		own := choice{profile: file.Profile, patterns: file.Policy, base: filepath.Dir(file.Name)}
		if own.isMade() && !overridden {
			if engine.Rules.Policy, err = own.compile(engine); err != nil {
				return report, fmt.Errorf("%s: %w", file.Name, err)
			}
		}
		results, err := file.Run(cmd.Context(), engine)
		if err != nil {
			return report, err
		}
		report.Cases = append(report.Cases, results...)
	}
	for _, result := range report.Cases {
		if !result.Passed {
			report.Failed++
		}
	}
	report.Passed = len(report.Cases) - report.Failed
	return report, nil
}

func printTests(p term.Printer, r testReport, verbose bool) {
	for _, c := range r.Cases {
		name := fmt.Sprintf("%s:%d: %s", c.File, c.Line, c.Name)
		if !c.Passed {
			p.Line("%s %s\n     want %s\n     got  %s", p.Paint(term.Red, "FAIL"), name, c.Want, c.Got)
		} else if verbose {
			p.Line("%s   %s", p.Paint(term.Green, "ok"), name)
		}
	}
	p.Line("%s passed, %s failed", term.Count(r.Passed, "case"), term.Number(r.Failed))
}
