package catalogcmd

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/firma-composio/caddy-firma/catalogs"
	"github.com/firma-composio/caddy-firma/internal/cli/term"
	"github.com/firma-composio/caddy-firma/internal/composio/arguments"
	"github.com/firma-composio/caddy-firma/internal/composio/refresh"
	"github.com/firma-composio/caddy-firma/internal/pipeline/action"
	"github.com/firma-composio/caddy-firma/internal/spelling"
)

func listCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "list [TOOLKIT | FILE]",
		Short: "Shows the built-in toolkits, or one catalog's tools",
		Example: `  caddy firma catalog list
  caddy firma catalog list slack --class document.delete
  caddy firma catalog list catalogs/github.json --unclassified`,
		Args: cobra.MaximumNArgs(1),
	}
	asJSON := term.JSONFlag(cmd)
	class := cmd.Flags().String("class", "", "only tools that can exercise this `class`, as their own or as an effect")
	unclassified := cmd.Flags().Bool("unclassified", false, "only tools that await review")
	newer := cmd.Flags().Bool("newer", false, "for a pinned toolkit, the tools that are newer than its pin")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if *class != "" && !action.Class(*class).Valid() {
			return spelling.Unknown("class", *class, action.Classes)
		}
		if len(args) == 0 {
			if *class != "" || *unclassified {
				return errors.New("name a toolkit or a file to filter its tools")
			}
			return listToolkits(cmd, *asJSON)
		}
		pair, err := open(args[0])
		if err != nil {
			return err
		}
		if isPinned(args[0]) && *newer {
			if pair, err = refresh.OpenUnpinned(args[0]); err != nil {
				return err
			}
		}
		maps.DeleteFunc(pair.Tools, func(_ string, entry *catalogs.Entry) bool {
			return (*unclassified && entry.Class != "") || (*class != "" && !exercises(entry, action.Class(*class)))
		})
		return term.Show(cmd, *asJSON, pair.File, func(p term.Printer, _ catalogs.File) { printTools(p, pair.Tools) })
	}
	return cmd
}

func exercises(entry *catalogs.Entry, class action.Class) bool {
	return entry.Class == class ||
		slices.ContainsFunc(entry.Effects, func(e arguments.Effect) bool { return e.Class == class })
}

// builtinToolkit is a row of the list. Its version is the pin, and it counts the tools at the pin.
type builtinToolkit struct {
	catalogs.Toolkit `json:",inline"`
	// Known counts its tools at any version.
	Known int `json:"known"`
}

func listToolkits(cmd *cobra.Command, asJSON bool) error {
	set, err := catalogs.Load()
	if err != nil {
		return err
	}
	var rows []builtinToolkit
	for _, toolkit := range set.Toolkits() {
		rows = append(rows, builtinToolkit{Toolkit: toolkit})
	}
	for _, name := range catalogs.BuiltinNames() {
		if !isPinned(name) {
			rows = append(rows, builtinToolkit{Toolkit: catalogs.Toolkit{Name: name}})
		}
	}
	for i := range rows {
		rows[i].Known = len(slices.Collect(set.Known().ToolsOf(rows[i].Name)))
	}
	return term.Show(cmd, asJSON, rows, printToolkits)
}

func printToolkits(p term.Printer, rows []builtinToolkit) {
	table, end := p.Table()
	defer end()
	table.Line("TOOLKIT\tVERSION\tTOOLS\tVARIABLE")
	for _, row := range rows {
		if isPinned(row.Name) {
			table.Line("%s\t%s\t%d\t%s", row.Name, row.Version, row.Classified, catalogs.VersionVariable(row.Name))
		}
	}
	table.Line("\nWith `tools known` or `tools any`, at any version:")
	const columns = 4
	slices.SortFunc(rows, func(a, b builtinToolkit) int { return cmp.Compare(a.Name, b.Name) })
	for line := range slices.Chunk(rows, columns) {
		cells := make([]string, len(line))
		for i, row := range line {
			cells[i] = fmt.Sprintf("%s (%d)", row.Name, row.Known)
		}
		table.Line("%s", term.Markup(strings.Join(cells, "\t")))
	}
}

func printTools(p term.Printer, tools map[string]*catalogs.Entry) {
	table, end := p.Table()
	defer end()
	table.Line("TOOL\tCLASS\tALSO")
	for _, slug := range slices.Sorted(maps.Keys(tools)) {
		table.Line("%s\t%s\t%s", slug, describeClass(tools[slug]), describeEffects(tools[slug]))
	}
}

func describeClass(entry *catalogs.Entry) string {
	switch {
	case entry.Class != "":
		return string(entry.Class)
	case entry.Suggestion != "":
		return "unclassified (" + string(entry.Suggestion) + "?)"
	default:
		return "unclassified"
	}
}

func describeEffects(entry *catalogs.Entry) string {
	always := map[action.Class]bool{}
	for _, effect := range entry.Effects {
		always[effect.Class] = always[effect.Class] || effect.When == ""
	}
	var parts []string
	for _, class := range slices.Sorted(maps.Keys(always)) {
		if always[class] {
			parts = append(parts, string(class))
		} else {
			parts = append(parts, string(class)+" (by argument)")
		}
	}
	return cmp.Or(strings.Join(parts, ", "), "-")
}
