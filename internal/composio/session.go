package composio

import (
	"iter"
	"slices"
	"strings"

	"github.com/firma-composio/caddy-firma/internal/action"
	"github.com/firma-composio/caddy-firma/internal/jsontree"
)

const workbenchWarning = "this session has the workbench on, where Composio parks large results out of the agent's reach; " +
	"create it with workbench.enable set to false (the SDK option sandbox: { enable: false })"

// decodeSessionWrite makes one action of each account that a session is bound to, or one unbound.
func (w *decoding) decodeSessionWrite(method Methods, body jsontree.Value) {
	step := action.Step{Action: action.OfLifecycle(w.route.Slug)}
	step.Arguments.JSON, step.Fields = body, sessionFieldsSet(body)
	if w.route.Slug == action.CreateSession {
		step.User = w.text(body, "user_id")
		if !body.Get("workbench").Get("enable").IsFalse() {
			w.call.Warning = workbenchWarning
		}
	} else {
		w.call.Rebinds = method == Put || slices.Contains(step.Fields, "connected_accounts") || slices.Contains(step.Fields, "session_config_id")
	}
	if len(step.Fields) > maxSessionFields {
		w.fail(malformed("the session has more than %d settings", maxSessionFields))
	}

	var accounts []string
	for toolkit, bound := range w.bindings(w.object(body, "connected_accounts")) {
		w.call.Binds = append(w.call.Binds, toolkit)
		for _, account := range bound {
			if !slices.Contains(accounts, account) {
				accounts = append(accounts, account)
			}
			if len(accounts) > MaxSteps {
				w.fail(badBatchSize("accounts"))
				return
			}
		}
	}
	if len(accounts) == 0 {
		accounts = []string{""}
	}
	for _, step.Account = range accounts {
		w.call.Steps = append(w.call.Steps, step)
	}
}

// bindings yields each lower-case toolkit that connected_accounts binds, with its accounts, in input order.
func (r *reader) bindings(object jsontree.Value) iter.Seq2[string, []string] {
	return func(yield func(string, []string) bool) {
		for toolkit, value := range object.Members() {
			var accounts []string
			add := func(account jsontree.Value) {
				text := r.bounded("connected_accounts", account)
				if text == "" {
					r.fail(malformed("connected_accounts holds something that is not an account's id"))
					return
				}
				accounts = append(accounts, text)
			}
			for account := range value.Elements() {
				add(account)
			}
			if value.IsSet() && value.Kind() != jsontree.Array {
				add(value)
			}
			if len(accounts) > 0 && !yield(strings.ToLower(string(toolkit)), accounts) {
				return
			}
		}
	}
}

const maxSessionFields = 128

// Controls can loosen Composio's own checks from wherever in the body they stand.
var (
	sessionControls = []string{"permissions", "hooks", "require_approval", "link_url_overwrite"}
	sessionFilters  = []string{"toolkits", "tools", "tags"}
)

// sessionFieldsSet lists what a session write sets, for the context attribute composio_fields.
func sessionFieldsSet(body jsontree.Value) []string {
	var fields []string
	add := func(field string) {
		if len(fields) <= maxSessionFields && !slices.Contains(fields, field) {
			fields = append(fields, field)
		}
	}
	for _, object := range [...]jsontree.Value{body, body.Get("experimental")} {
		for key, value := range object.Members() {
			name := fieldName(key)
			if name == "premium_usage" && value.IsFalse() {
				continue
			}
			add(name)
			isFilter := slices.Contains(sessionFilters, name)
			walk(value, func(key []byte, inner jsontree.Value) {
				if control := fieldName(key); slices.Contains(sessionControls, control) {
					add(control)
				}
				if isFilter && inner.Kind() == jsontree.Null {
					add(name + "=null")
				}
			})
			if value.Kind() == jsontree.Null {
				add(name + "=null")
			}
		}
	}
	return fields
}

// fieldName folds case as jsontree.FoldsTo does, so that no spelling hides a setting from a rule.
func fieldName(key []byte) string { return strings.ToLower(strings.ToUpper(clip(string(key)))) }

// walk visits every member at any depth below value.
func walk(value jsontree.Value, visit func(key []byte, member jsontree.Value)) {
	for key, member := range value.Members() {
		visit(key, member)
		walk(member, visit)
	}
	for element := range value.Elements() {
		walk(element, visit)
	}
}
