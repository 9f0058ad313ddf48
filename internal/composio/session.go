package composio

import (
	"slices"
	"strings"

	"github.com/firma-composio/caddy-firma/internal/jsontree"
	"github.com/firma-composio/caddy-firma/internal/pipeline/action"
)

const workbenchWarning = "this session has the workbench on, " +
	"where Composio parks large results out of the agent's reach; " +
	"create it with workbench.enable set to false (the SDK option sandbox: { enable: false }), " +
	"or leave the workbench unmentioned and set `workbench off`"

// decodeSessionWrite makes one action of each account that a session is bound to, or one unbound.
func (w *decoding) decodeSessionWrite(method Methods, body jsontree.Value) {
	step := action.Step{Action: action.OfLifecycle(w.route.Slug)}
	step.Arguments.JSON, step.Fields = body, sessionFieldsSet(body, w.route.Slug == action.UpdateSession)
	if w.route.Slug == action.CreateSession {
		step.User = w.text(body, "user_id")
		if !body.Get("workbench").Get("enable").IsFalse() {
			w.call.Warning = workbenchWarning
		}
	} else {
		if method == Put { // which replaces the filters that it leaves out, too
			for _, filter := range sessionFilters {
				step.Fields = addField(step.Fields, filter)
			}
		}
		rebinds := func(field string) bool { return slices.Contains(rebindingFields, field) }
		w.call.Rebinds = method == Put || slices.ContainsFunc(step.Fields, rebinds)
	}
	if len(step.Fields) > maxSessionFields {
		w.fail(malformed("the session has more than %d settings", maxSessionFields))
	}

	var accounts []string
	for _, bound := range w.bindings(body) {
		w.call.Binds = append(w.call.Binds, bound.toolkit)
		for _, account := range bound.accounts {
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

// binding is the accounts that a session has for one toolkit, whose name is lower-case.
type binding struct {
	toolkit  string
	accounts []string
}

// maxBindings bounds the toolkits that one session binds.
const maxBindings = 2048

// bindings reads a session's connected_accounts, in input order.
func (r *reader) bindings(settings jsontree.Value) (all []binding) {
	object := r.object(settings, "connected_accounts")
	if object.Len() > maxBindings {
		r.fail(malformed("connected_accounts names more than %d toolkits", maxBindings))
		return nil
	}
	for toolkit, value := range object.Members() {
		var accounts []string
		if value.IsSet() && value.Kind() != jsontree.Array {
			accounts = append(accounts, r.bounded("connected_accounts", value))
		}
		for account := range value.Elements() {
			accounts = append(accounts, r.bounded("connected_accounts", account))
		}
		if slices.Contains(accounts, "") {
			r.fail(malformed("connected_accounts holds something that is not an account's id"))
		} else if len(accounts) > 0 {
			all = append(all, binding{strings.ToLower(string(toolkit)), accounts})
		}
	}
	return all
}

const maxSessionFields = 128

var (
	// sessionControls change Composio's own checks or its charges, at any depth of the body.
	sessionControls = []string{
		"permissions", "hooks", "require_approval", "link_url_overwrite", "no_elicitation_support_fallback",
		"instant", "premium_usage",
	}
	sessionFilters = []string{"toolkits", "tools", "tags"}
	// olderFields gives the name under which policies already refuse what a newer setting does.
	olderFields = map[string]string{"instant": "premium_usage", "no_elicitation_support_fallback": "permissions"}
)

// rebindingFields can change whom a session acts for.
var rebindingFields = []string{"connected_accounts", "session_config_id", "user_id"}

// sessionFieldsSet lists what a session write sets, for the context attribute composio_fields.
func sessionFieldsSet(body jsontree.Value, isUpdate bool) (fields []string) {
	add := func(name string, value jsontree.Value) {
		if (name == "instant" || name == "premium_usage") && value.IsFalse() {
			return
		}
		fields = addField(fields, name)
		if older := olderFields[name]; older != "" {
			fields = addField(fields, older)
		}
	}
	var addAll func(settings jsontree.Value)
	addAll = func(settings jsontree.Value) {
		for key, value := range settings.Members() {
			name := fieldName(key)
			add(name, value)
			isFilter, isNull := slices.Contains(sessionFilters, name), value.Kind() == jsontree.Null
			if isNull || isFilter && isUpdate && !holdsString(value) {
				fields = addField(fields, name+"=null")
			}
			switch {
			case name == "experimental" && isNull && isUpdate: // Composio's permission prompts go with the block
				fields = addField(addField(fields, "permissions"), "permissions=null")
			case name == "experimental" && value.Kind() == jsontree.Object:
				addAll(value)
			case name != "custom_tools" && name != "custom_toolkits": // their schemas may use any key
				walk(value, func(key []byte, inner jsontree.Value) {
					if control := fieldName(key); slices.Contains(sessionControls, control) {
						add(control, inner)
					}
					if isFilter && key != nil && inner.Kind() == jsontree.Null {
						fields = addField(fields, name+"=null")
					}
				})
			}
		}
	}
	addAll(body)
	return fields
}

// addField stops just past the limit, so that the caller can tell.
func addField(fields []string, field string) []string {
	if len(fields) > maxSessionFields || slices.Contains(fields, field) {
		return fields
	}
	return append(fields, field)
}

// holdsString reports whether there is a string at any depth. A filter without one names no toolkit, tool or tag.
func holdsString(value jsontree.Value) bool {
	holds := value.Kind() == jsontree.String
	walk(value, func(_ []byte, inner jsontree.Value) { holds = holds || inner.Kind() == jsontree.String })
	return holds
}

// fieldName folds case as jsontree.FoldsTo does, so that no spelling hides a setting from a rule.
func fieldName(key []byte) string { return strings.ToLower(strings.ToUpper(clip(string(key)))) }

// walk visits every value at any depth below this one. The key is nil for an element of a list.
func walk(value jsontree.Value, visit func(key []byte, member jsontree.Value)) {
	for key, member := range value.Members() {
		visit(key, member)
		walk(member, visit)
	}
	for element := range value.Elements() {
		visit(nil, element)
		walk(element, visit)
	}
}
