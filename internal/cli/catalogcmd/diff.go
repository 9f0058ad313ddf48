package catalogcmd

import (
	"fmt"
	"reflect"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/spf13/cobra"

	"github.com/firma-composio/caddy-firma/catalogs"
	"github.com/firma-composio/caddy-firma/internal/cli/term"
	"github.com/firma-composio/caddy-firma/internal/composio/refresh"
)

type diffReport struct {
	OldVersion string           `json:"old_version"`
	NewVersion string           `json:"new_version"`
	Changes    []refresh.Change `json:"changes"`
}

func diffCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "diff [OLD] NEW",
		Short: "Shows how two catalogs would decide differently",
		Long:  "Each is a file or a built-in toolkit. OLD defaults to the built-in catalog of NEW's toolkit.",
		Example: `  caddy firma catalog diff catalogs/gmail.json
  caddy firma catalog diff old/github.json catalogs/github.json`,
		Args: cobra.RangeArgs(1, 2),
	}
	asJSON := term.JSONFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		after, err := open(args[len(args)-1])
		if err != nil {
			return err
		}
		oldName := after.Toolkit
		if len(args) == 2 {
			oldName = args[0]
		} else if !slices.Contains(catalogs.BuiltinNames(), oldName) {
			return fmt.Errorf("toolkit %q is not built in: name the older file too", oldName)
		}
		before, err := open(oldName)
		if err != nil {
			return err
		}
		if before.Toolkit != after.Toolkit {
			return fmt.Errorf("these are catalogs of two toolkits, %q and %q", before.Toolkit, after.Toolkit)
		}
		report := diffReport{before.Version, after.Version, refresh.Diff(before, after)}
		return term.Show(cmd, *asJSON, report, func(p term.Printer, r diffReport) {
			p.Line("%s %s -> %s, tools that differ: %d", after.Toolkit, r.OldVersion, r.NewVersion, len(r.Changes))
			for _, change := range r.Changes {
				printChange(p, change)
			}
		})
	}
	return cmd
}

func printChange(p term.Printer, change refresh.Change) {
	switch {
	case change.Old == nil:
		p.Line("%s %s", p.Paint(term.Green, "+ "+change.Slug), describeClass(change.New))
	case change.New == nil:
		p.Line("%s %s", p.Paint(term.Red, "- "+change.Slug), describeClass(change.Old))
	default:
		p.Line("%s", p.Paint(term.Yellow, "~ "+change.Slug))
		if slices.Contains(change.Fields, "class") {
			p.Line("    class %s -> %s", describeClass(change.Old), describeClass(change.New))
		}
		printRules(p, "effect", change.Old.Effects, change.New.Effects)
		printRules(p, "reach", change.Old.Reach, change.New.Reach)
		printRules(p, "argument", change.Old.Arguments, change.New.Arguments)
		if (change.Old.Reach == nil) != (change.New.Reach == nil) && len(change.Old.Reach)+len(change.New.Reach) == 0 {
			p.Line(`    "reach": [] is in only one of them`)
		}
		for _, field := range []string{"aliases", "complete", "learn", "stored", "parameters"} {
			if slices.Contains(change.Fields, field) {
				p.Line("    %s changed", field)
			}
		}
	}
}

// printRules shows the items that only one of the lists has.
func printRules[T any](p term.Printer, label string, before, after []T) {
	only := func(sign string, items, others []T) {
		for _, item := range items {
			if !slices.ContainsFunc(others, func(other T) bool { return reflect.DeepEqual(item, other) }) {
				text, _ := json.Marshal(item) // it was read from JSON
				p.Line("    %s %s %s", sign, label, text)
			}
		}
	}
	only("-", before, after)
	only("+", after, before)
}
