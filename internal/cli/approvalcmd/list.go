package approvalcmd

import (
	"errors"
	"io"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/spf13/cobra"

	"github.com/firma-composio/caddy-firma/internal/adminapi"
	"github.com/firma-composio/caddy-firma/internal/approval"
	"github.com/firma-composio/caddy-firma/internal/cli/project"
	"github.com/firma-composio/caddy-firma/internal/cli/term"
)

func listCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "list",
		Short: "Shows the requests that wait for a person",
		Long: `Shows each pending request with its agent, tools, recipients and arguments.

Listing counts as watching for 15 seconds. While someone watches, a request that needs
approval waits for the answer; otherwise its agent is told at once to try again later.`,
		Example: `  caddy firma approvals list
  caddy firma approvals list --watch
  caddy firma approvals list --json | jq -r '.[].id'`,
		Args: cobra.NoArgs,
	}
	keepWatching := cmd.Flags().BoolP("watch", "w", false, "keep watching, and print each request as it comes")
	asJSON := cmd.Flags().Bool("json", false, "print a JSON list, or with --watch one object a line")
	cmd.RunE = asApprover(func(cmd *cobra.Command, p *project.Project, _ []string) error {
		if *keepWatching {
			return watch(cmd, p, *asJSON)
		}
		return showList(cmd, p, *asJSON, adminapi.ApprovalsPath, "Nothing is waiting for approval.", describe)
	})
	return cmd
}

// watch prints each request once, and again if its arguments come back after a restart.
func watch(cmd *cobra.Command, p *project.Project, asJSON bool) error {
	pending, err := project.Get[[]approval.Request](cmd.Context(), p, adminapi.ApprovalsPath)
	if err != nil {
		return err
	}
	type sighting struct {
		id      string
		actions int
	}
	term.Note(cmd, "Watching for requests that need approval. Stop with Ctrl-C.")
	var printed map[sighting]bool
	for away := false; ; {
		listed := map[sighting]bool{}
		for _, request := range pending {
			seen := sighting{request.ID, len(request.Actions)}
			if listed[seen] = true; !printed[seen] {
				if err := announce(cmd.OutOrStdout(), request, asJSON); err != nil {
					return err
				}
			}
		}
		printed = listed
		select {
		case <-cmd.Context().Done():
			return nil
		case <-time.After(time.Second):
		}
		// A reload or a restart of the proxy must not end the watch.
		latest, err := project.Get[[]approval.Request](cmd.Context(), p, adminapi.ApprovalsPath)
		switch {
		case err == nil:
			pending = latest
		case away:
		case errors.Is(err, project.ErrNotRunning):
			term.Note(cmd, "The proxy is not answering; still trying.")
		default:
			term.Note(cmd, "%v; still trying.", err)
		}
		away = err != nil
	}
}

func announce(out io.Writer, request approval.Request, asJSON bool) error {
	if !asJSON {
		describe(term.NewPrinter(out), request)
		return nil
	}
	line, err := json.Marshal(request)
	if err == nil {
		_, err = out.Write(append(line, '\n'))
	}
	return err
}

// listing is a command that prints the list at a path.
func listing[Item any](name, short, path, none string, describe func(term.Printer, Item)) *cobra.Command {
	cmd := &cobra.Command{Use: name, Short: short, Example: "  caddy firma approvals " + name, Args: cobra.NoArgs}
	asJSON := cmd.Flags().Bool("json", false, "print a JSON list")
	cmd.RunE = asApprover(func(cmd *cobra.Command, p *project.Project, _ []string) error {
		return showList(cmd, p, *asJSON, path, none, describe)
	})
	return cmd
}

func showList[Item any](
	cmd *cobra.Command, p *project.Project, asJSON bool, path, none string, describe func(term.Printer, Item),
) error {
	items, err := project.Get[[]Item](cmd.Context(), p, path)
	if err != nil {
		return err
	}
	return term.Show(cmd, asJSON, items, func(out term.Printer, items []Item) {
		if len(items) == 0 {
			out.Line("%s", none)
		}
		for _, item := range items {
			describe(out, item)
		}
	})
}
