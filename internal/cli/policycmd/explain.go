package policycmd

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/firma-composio/caddy-firma/internal/cli/term"
	"github.com/firma-composio/caddy-firma/internal/cli/usage"
	"github.com/firma-composio/caddy-firma/internal/identity"
	"github.com/firma-composio/caddy-firma/internal/pipeline/action"
	"github.com/firma-composio/caddy-firma/internal/policy/tools/simulate"
	"github.com/firma-composio/caddy-firma/internal/storage/textfile"
)

// question is what explain's flags and arguments ask.
type question struct {
	agent, session, message string
	at                      time.Time
	call                    simulate.Call
	token                   identity.Rights
	headers, after          []string
	actions, denials        uint32
	approved                bool
}

func explainCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "explain {TOOL [ARGUMENTS] | METHOD URL [BODY] | HOST:PORT | --request FILE}",
		Short: "Shows how one call would be decided, and why",
		Long: `Shows the actions that a call decodes to, what policy sees of them, the rules that decide, and the answer.
ARGUMENTS and BODY are JSON, @FILE, or - for standard input. Nothing is sent.
Exits with 2 if the call is refused and with 3 if it needs approval, in monitor mode too.`,
		Example: `  caddy firma policy explain GMAIL_SEND_EMAIL '{"to": "a@example.com"}' --agent assistant
  caddy firma policy explain SLACK_SEND_MESSAGE @arguments.json --after NOTION_FETCH_DATA
  caddy firma policy explain POST /api/v3.1/tool_router/session '{"user_id": "u1"}'
  caddy firma policy explain api.openai.com:443
  caddy firma policy explain --request captured.http --json`,
	}
	chosen := policyFlags(cmd)
	asJSON := term.JSONFlag(cmd)
	flags := cmd.Flags()
	q := new(question)
	flags.StringVar(&q.agent, "agent", "", "who calls (default: the config's only agent, or local)")
	flags.StringVar(&q.call.User, "user", "", "the Composio user that the call names (default: the bound one)")
	credentialFlags(cmd, &q.token)
	flags.StringVar(&q.call.Account, "account", "", "the connected account")
	flags.StringVar(&q.call.Session, "composio-session", "",
		"call through the Composio session with this `id`, opened by the agent for that user and account")
	flags.StringVar(&q.call.Text, "text", "", "prose for Composio to turn into arguments")
	flags.StringVar(&q.message, "request", "", "read an HTTP request from this `file`, or - for standard input")
	flags.StringArrayVarP(&q.headers, "header", "H", nil, "add this `'Name: value'` to the request (repeatable)")
	flags.StringVar(&q.session, "session", "", "the capability's session (default: the agent's name)")
	flags.StringSliceVar(&q.after, "after", nil, "`tools` or classes that the session has already used")
	flags.Uint32Var(&q.actions, "action-count", 0,
		"how many actions the session has sent (default: as many as --after lists)")
	flags.Uint32Var(&q.denials, "deny-count", 0, "how many it has had refused")
	timeFlag(cmd, &q.at, "the `time` of the call, like 2026-08-01T09:30:00Z (default: now)")
	flags.BoolVar(&q.approved, "approved", false, "suppose that a person approves")
	cmd.RunE = chosen.runE(func(cmd *cobra.Command, w workspace, args []string) error {
		result, err := q.ask(cmd, w, args)
		if err != nil {
			return err
		}
		asText := func(p term.Printer, r simulate.Result) { printExplanation(p, r, w.Misspelling(r)) }
		if err := term.Show(cmd, *asJSON, result, asText); err != nil {
			return err
		}
		statuses := map[simulate.Answer]int{simulate.Deny: statusNo, simulate.NeedsApproval: statusUndecided}
		return usage.Exit(cmd, statuses[result.Answer])
	})
	return cmd
}

func (q *question) ask(cmd *cobra.Command, w workspace, args []string) (result simulate.Result, err error) {
	caller, err := w.caller(cmd, q.agent, q.session, q.token)
	if err != nil {
		return result, err
	}
	q.call.User = cmp.Or(q.call.User, caller.User)
	request, err := q.request(cmd, w, caller.Agent, args)
	if err != nil {
		return result, err
	}
	for _, header := range q.headers {
		name, value, ok := strings.Cut(header, ":")
		if !ok {
			return result, errors.New("write --header as 'Name: value'")
		}
		request.Header.Add(strings.TrimSpace(name), strings.TrimSpace(value))
	}
	history, err := q.history(w)
	if err != nil {
		return result, err
	}
	simulation := w.Begin(cmp.Or(q.at, time.Now()))
	simulation.Approves, simulation.History = q.approved, history
	return simulation.Send(cmd.Context(), caller, request)
}

func (q *question) request(
	cmd *cobra.Command, w workspace, agent string, args []string,
) (request simulate.Request, err error) {
	if len(args) > 1 &&
		(strings.HasPrefix(args[1], "/") || strings.HasPrefix(args[1], "http") || args[0] == "CONNECT") {
		args = append([]string{args[0] + " " + args[1]}, args[2:]...)
	}
	switch {
	case (q.message == "") == (len(args) == 0):
		return request, errors.New("give a tool, a method and a URL, a host and port, or --request: see --help")
	case len(args) > 2:
		return request, errors.New("too many arguments: put quotes around the JSON, and begin a URL with https:// or /")
	case q.message != "":
		text, err := read(cmd, q.message)
		if err != nil {
			return request, err
		}
		if request, err = simulate.ParseMessage(text); err != nil {
			return request, fmt.Errorf("%s: %w", q.message, err)
		}
		request.Remembered = w.Remembered(agent, q.call)
		return request, nil
	case len(args) == 2:
		q.call.Arguments = []byte(args[1])
		if file, named := strings.CutPrefix(args[1], "@"); named || file == "-" {
			if q.call.Arguments, err = read(cmd, file); err != nil {
				return request, err
			}
		}
	}
	q.call.What = args[0]
	return w.Request(agent, q.call)
}

func timeFlag(cmd *cobra.Command, at *time.Time, help string) {
	cmd.Flags().Func("at", help, func(text string) (err error) {
		if *at, err = time.Parse(time.RFC3339, text); err != nil && text != "" {
			return fmt.Errorf("%q is not a time like 2026-08-01T09:30:00Z", text)
		}
		return nil
	})
}

func read(cmd *cobra.Command, file string) ([]byte, error) {
	if file != "-" {
		return textfile.Read(file)
	}
	raw, err := io.ReadAll(cmd.InOrStdin())
	if err != nil {
		return nil, err
	}
	return textfile.Decode(raw)
}

func (q *question) history(w workspace) (history action.History, err error) {
	for _, word := range q.after {
		earlier := action.Action{Class: action.Class(word)}
		if !earlier.Class.Valid() {
			if earlier, err = w.Known(word); err != nil {
				return history, fmt.Errorf("--after takes tools and classes: %w", err)
			}
		}
		history = history.After(&earlier)
	}
	if seen := history.Seen; seen != nil && seen.Resources()[0] == "" { // a bare class has no resource
		history.Seen = action.NewSeen(seen.Classes, seen.Resources()[1:])
	}
	history.Actions, history.Denials = max(history.Actions, int64(q.actions)), int64(q.denials)
	return history, nil
}
