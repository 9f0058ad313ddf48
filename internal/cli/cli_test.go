package cli

import (
	"io"
	"strings"
	"testing"

	"github.com/spf13/cobra"
)

func firmaCommand() *cobra.Command {
	root, firma := &cobra.Command{Use: "caddy"}, &cobra.Command{Use: "firma"}
	root.AddCommand(firma)
	root.SetOut(io.Discard)
	root.SetErr(io.Discard)
	mount(firma)
	return firma
}

func TestMistakesOnTheCommandLine(t *testing.T) {
	for line, want := range map[string]string{
		"aprovals list --watch": `did you mean "approvals"?`,
		"run-prox":              `did you mean "run"?`,
		"audit verfy --json":    `did you mean "verify"?`,
		"catalog lst":           `did you mean "list"?`,
		"config --profil x":     `unknown flag "--profil", did you mean "--profile"?`,
		"audit tail -x":         "`caddy firma audit tail --help` lists the flags",
		"approvals approve":     "an argument is missing: the form is `caddy firma approvals approve ID`",
		"demo now":              "unexpected argument \"now\": the form is `caddy firma demo`",
		"catalog refresh":       "the form is `caddy firma catalog refresh TOOLKIT",
	} {
		root := firmaCommand().Root()
		root.SetArgs(strings.Fields("firma " + line))
		if err := root.Execute(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s in it", line, err, want)
		}
	}
}

func TestEveryCommandShowsAnExampleOfItself(t *testing.T) {
	var visit func(*cobra.Command)
	visit = func(cmd *cobra.Command) {
		if !cmd.Hidden && !strings.Contains(cmd.Example, cmd.CommandPath()) {
			t.Errorf("%s has no example", cmd.CommandPath())
		}
		for _, sub := range cmd.Commands() {
			visit(sub)
		}
	}
	visit(firmaCommand())
}
