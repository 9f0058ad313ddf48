package catalogcmd

import (
	"cmp"
	"errors"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/firma-composio/caddy-firma/catalogs"
	"github.com/firma-composio/caddy-firma/internal/cli/term"
	"github.com/firma-composio/caddy-firma/internal/composio/refresh"
)

func refreshCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "refresh TOOLKIT",
		Short: "Adds a toolkit or moves its pin, from Composio's listing",
		Long: `Writes TOOLKIT.json and TOOLKIT.lock. Decisions carry over, from that file or else
from the built-in catalog, for tools whose parameters are the same. A new tool gets its
built-in label if it has one. The other tools get a suggestion, and are unknown to the
proxy until someone gives them a class.

The key is read from COMPOSIO_API_KEY.`,
		Example: `  caddy firma catalog refresh github
  caddy firma catalog refresh gmail --version 20260901_00 --dir /etc/firma/catalogs`,
		Args: cobra.ExactArgs(1),
	}
	asJSON := term.JSONFlag(cmd)
	version := cmd.Flags().String("version", refresh.Latest, "the toolkit `version` to pin, such as 20260721_00")
	dir := cmd.Flags().String("dir", "catalogs", "the `folder` of the catalog")
	baseURL := cmd.Flags().String("base-url", "",
		"Composio's `URL` (default $COMPOSIO_BASE_URL, or https://backend.composio.dev)")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		key := strings.TrimSpace(os.Getenv("COMPOSIO_API_KEY"))
		if key == "" {
			return errors.New("set COMPOSIO_API_KEY: Composio lists tools only to a project")
		}
		client, err := refresh.NewClient(
			cmp.Or(*baseURL, os.Getenv("COMPOSIO_BASE_URL"), "https://backend.composio.dev"), key)
		if err != nil {
			return err
		}
		progress := term.NewProgress(cmd.ErrOrStderr())
		client.Progress = progress.Set
		report, err := client.Refresh(cmd.Context(), filepath.Join(*dir, args[0]+".json"), args[0], *version)
		progress.Done()
		if err != nil {
			return err
		}
		return term.Show(cmd, *asJSON, report, printRefresh)
	}
	return cmd
}

func printRefresh(p term.Printer, report *refresh.Report) {
	p.Line("%s pins %s at %s", report.File, report.Toolkit, report.Version)
	if report.Earlier != "" {
		p.Line("  %d kept from %s at %s", report.Kept, report.Earlier, report.EarlierVersion)
	}
	if report.Labelled > 0 {
		p.Line("  %d with their built-in label", report.Labelled)
	}
	const shown = 5
	waiting := 0
	for _, group := range []struct {
		label string
		slugs []string
	}{
		{"new", report.New},
		{"with changed parameters", report.Changed},
		{"that cannot be compared, as their earlier parameters are not known", report.Unverified},
		{"no longer listed", report.Gone},
		{"unclassified from before", report.Waiting},
	} {
		waiting += len(group.slugs)
		if len(group.slugs) > shown {
			p.Line("  %d %s: %s, ...", len(group.slugs), group.label, strings.Join(group.slugs[:shown], ", "))
		} else if len(group.slugs) > 0 {
			p.Line("  %d %s: %s", len(group.slugs), group.label, strings.Join(group.slugs, ", "))
		}
	}

	p.Line("\nNext:")
	if len(report.Flagged) > 0 {
		p.Line("  Look at the %d that have a class and a \"review\", then delete that key.", len(report.Flagged))
	}
	if waiting > 0 {
		p.Line("  Review the %d unclassified: rename \"suggestion\" to \"class\" where you agree.", waiting)
	}
	override := ""
	if isPinned(report.Toolkit) {
		override = " override"
	}
	p.Line("  Have `catalog %s%s` in firma_composio, and reload.", report.File, override)
	p.Line("  Restart agents with %s=%s.", catalogs.VersionVariable(report.Toolkit), report.Version)
}
