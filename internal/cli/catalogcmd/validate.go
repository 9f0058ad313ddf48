package catalogcmd

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/firma-composio/caddy-firma/catalogs"
	"github.com/firma-composio/caddy-firma/internal/cli/term"
)

type validated struct {
	Name         string   `json:"name"`
	Toolkit      string   `json:"toolkit"`
	Version      string   `json:"version"`
	Classified   int      `json:"classified"`
	Unclassified []string `json:"unclassified"`
}

func validateCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "validate [FILE...]",
		Short: "Checks catalogs as the proxy would load them, and against their locks",
		Long: `Checks the files together, each against the lock beside it if there is one.
With no file, checks the built-in catalogs.`,
		Example: `  caddy firma catalog validate catalogs/*.json
  caddy firma catalog validate --strict catalogs/github.json`,
	}
	asJSON := term.JSONFlag(cmd)
	strict := cmd.Flags().Bool("strict", false, "fail if any tool is unclassified")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		results, err := validate(args)
		if err != nil {
			return err
		}
		err = term.Show(cmd, *asJSON, results, func(p term.Printer, results []validated) {
			for _, r := range results {
				p.Line("%s: %s %s, %d classified, %d unclassified",
					r.Name, r.Toolkit, r.Version, r.Classified, len(r.Unclassified))
			}
		})
		waiting := 0
		for _, result := range results {
			waiting += len(result.Unclassified)
		}
		if err == nil && *strict && waiting > 0 {
			err = fmt.Errorf("%d unclassified: see `caddy firma catalog list FILE --unclassified`", waiting)
		}
		return err
	}
	return cmd
}

func validate(names []string) (results []validated, err error) {
	if len(names) == 0 {
		names = catalogs.BuiltinNames()
	}
	var sources []catalogs.Source
	for _, name := range names {
		pair, err := open(name)
		if err != nil {
			return nil, err
		}
		if err := pair.CheckLock(); err != nil {
			return nil, err
		}
		result := validated{
			Name: pair.Name, Toolkit: pair.Toolkit, Version: pair.Version, Unclassified: pair.Unclassified(),
		}
		for _, entry := range pair.Tools {
			if entry.Class != "" {
				result.Classified++
			}
		}
		results = append(results, result)
		sources = append(sources, catalogs.Source{Name: pair.Name, Text: string(pair.Text), Override: true})
	}
	_, err = catalogs.Load(sources...)
	return results, err
}
