package simulate

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/firma-composio/caddy-firma/catalogs"
	"github.com/firma-composio/caddy-firma/internal/composio"
	"github.com/firma-composio/caddy-firma/internal/pipeline/action"
	"github.com/firma-composio/caddy-firma/internal/state"
)

// Call describes a request without spelling it out.
type Call struct {
	// What is a tool's slug, the slug of one of Composio's routes, host:port, or a method and a URL.
	What string
	// Arguments are a tool's, or else the body. Text is prose in their place.
	Arguments []byte
	Text      string
	// Result is the data that the tool returns, if it is known.
	Result []byte
	// Session is a Composio session, which the caller is taken to have opened for User and bound to Account.
	User, Account, Session string
	// Batch lists tools to run together, in place of What.
	Batch []Call
}

const (
	api = "/api/v3.1"
	// unnamed stands for an id that a route needs and the call leaves out.
	unnamed = "unnamed"
)

// execution is the body of a tool call on any route, and a batch's child.
type execution struct {
	Slug      string         `json:"tool_slug,omitzero"`
	Arguments jsontext.Value `json:"arguments,omitzero"`
	Text      string         `json:"text,omitzero"`
	Account   string         `json:"account,omitzero"`

	User          string `json:"user_id,omitzero"`
	DirectAccount string `json:"connected_account_id,omitzero"`
	Version       string `json:"version,omitzero"`
}

// Request returns what an SDK would send for the agent's call.
func (e Engine) Request(agent string, c Call) (Request, error) {
	request := Request{
		Method: http.MethodPost, Header: http.Header{}, Body: c.Arguments, Remembered: e.Remembered(agent, c),
	}
	var err error
	switch words := strings.Fields(c.What); {
	case len(words) == 2:
		request.Method, request.URL = strings.ToUpper(words[0]), words[1]
	case strings.Contains(c.What, "/"):
		err = fmt.Errorf("%q is no slug: give a tool's slug alone, or put a method before a URL", c.What)
	case strings.Contains(c.What, ":"):
		request.Method, request.URL = http.MethodConnect, c.What
	case c.Arguments != nil && !isObject(c.Arguments):
		err = fmt.Errorf("the arguments are not a JSON object: %w", notObject(c.Arguments))
	case action.Lifecycle[c.What] != "":
		err = request.route(c)
	default:
		err = e.execute(&request, c)
	}
	return request, err
}

func isObject(text jsontext.Value) bool { return text.Kind() == '{' && text.IsValid() }

func notObject(text []byte) error {
	return cmp.Or(json.Unmarshal(text, new(jsontext.Value)), errors.New(`write them like {"key": "value"}`))
}

// Remembered returns the Composio session that the call supposes, or nil if it says nothing of one.
// The call's account is bound for every toolkit, and a child's for its own.
func (e Engine) Remembered(agent string, c Call) *state.Session {
	if c.User == "" && c.Account == "" && c.Session == "" && c.Batch == nil {
		return nil
	}
	session := &state.Session{User: c.User, Creator: agent, Accounts: map[string][]string{}}
	bind := func(toolkit, account string) {
		if account != "" && !slices.Contains(session.Accounts[toolkit], account) {
			session.Accounts[toolkit] = append(session.Accounts[toolkit], account)
		}
	}
	for _, child := range append([]Call{c}, c.Batch...) {
		if tool := e.Rules.Tools.Resolve(child.What); tool != nil && tool.Toolkit != catalogs.UnknownToolkit {
			bind(tool.Toolkit, child.Account)
			bind(tool.Toolkit, c.Account)
		}
	}
	for _, toolkit := range e.Rules.Tools.Toolkits() {
		bind(toolkit.Name, c.Account)
	}
	return session
}

func (e Engine) execute(request *Request, c Call) (err error) {
	body := execution{Slug: c.What, Arguments: c.Arguments, Text: c.Text, Account: c.Account}
	if c.Batch != nil {
		var batch struct {
			Tools []execution `json:"tools"`
		}
		for _, child := range c.Batch {
			batch.Tools = append(batch.Tools, execution{
				Slug:      child.What,
				Arguments: child.Arguments,
				Text:      child.Text,
				Account:   cmp.Or(child.Account, c.Account),
			})
		}
		body = execution{Slug: "COMPOSIO_MULTI_EXECUTE_TOOL"}
		if body.Arguments, err = json.Marshal(batch); err != nil {
			return err
		}
	}
	request.URL = api + "/tool_router/session/" + url.PathEscape(cmp.Or(c.Session, unnamed)) + "/execute"
	if tool := e.Rules.Tools.Resolve(c.What); tool != nil && c.Session == "" {
		request.URL = api + "/tools/execute/" + tool.Slug
		body = execution{
			Arguments: c.Arguments, Text: c.Text, User: c.User, DirectAccount: c.Account, Version: tool.Version,
		}
	}
	if request.Result, err = c.result(); err != nil {
		return err
	}
	request.Body, err = json.Marshal(body)
	return err
}

var placeholder = regexp.MustCompile(`\{\w+\}|\.\.\.`)

// route takes the most specific of the routes that a lifecycle slug stands for.
func (r *Request) route(c Call) (err error) {
	var chosen composio.Route
	for _, route := range composio.Routes {
		if route.Slug == c.What && len(route.Pattern) > len(chosen.Pattern) {
			chosen = route
		}
	}
	methods := []string{http.MethodGet, http.MethodPost, http.MethodPatch, http.MethodDelete}
	r.Method = methods[slices.IndexFunc(methods, func(method string) bool {
		return composio.MethodOf(method)&chosen.Methods != 0
	})]
	values := map[string]string{"{v}": "v3.1", "{session}": c.Session, "{account}": c.Account}
	r.URL = placeholder.ReplaceAllStringFunc(chosen.Pattern, func(name string) string {
		return url.PathEscape(cmp.Or(values[name], unnamed))
	})
	if c.User != "" && (c.What == action.ListAccounts || c.What == action.ListTriggers) {
		r.URL += "?user_ids=" + url.QueryEscape(c.User)
	}
	if r.Method == http.MethodGet {
		return nil
	}

	selectors := struct {
		User     string              `json:"user_id,omitzero"`
		Account  string              `json:"connected_account_id,omitzero"`
		Bindings map[string][]string `json:"connected_accounts,omitzero"`
		Rest     jsontext.Value      `json:",embed"`
	}{Rest: c.Arguments}
	switch c.What {
	case action.CreateTrigger:
		selectors.User, selectors.Account = c.User, c.Account
	case action.CreateSession, action.CreateAccount:
		selectors.User = c.User
	}
	if chosen.Handling == composio.SessionWrite && c.Account != "" {
		selectors.Bindings = r.Remembered.Accounts
	}
	if r.Body, err = json.Marshal(selectors); err != nil {
		return fmt.Errorf("give the user and account beside the arguments or among them, not both: %w", err)
	}
	return nil
}

// Known returns the action of a tool called without arguments, or of one of Composio's routes.
func (e Engine) Known(slug string) (action.Action, error) {
	tools := e.Rules.Tools
	if tool := tools.Named(slug); tool != nil {
		return tool.Action(action.Arguments{}), nil
	}
	return action.Action{}, tools.UnknownTool(slug, tools.NamedToolkits()...)
}

// Misspelling names the nearest tool to the first unknown one in the result, or is empty.
func (e Engine) Misspelling(result Result) string {
	for _, a := range result.Actions {
		if _, slug, isTool := strings.Cut(strings.TrimPrefix(a.Resource, action.Scheme), "/"); isTool &&
			a.Class == "" && a.Refusal.Code == action.UnknownTool {
			if _, err := e.Known(slug); err != nil {
				return err.Error()
			}
		}
	}
	return ""
}
