package composio

import (
	"slices"

	"github.com/firma-composio/caddy-firma/catalogs"
	"github.com/firma-composio/caddy-firma/internal/jsontree"
	"github.com/firma-composio/caddy-firma/internal/pipeline/action"
)

// The top-level fields of each execution body.
var (
	directFields = []string{
		"arguments", "user_id", "version", "connected_account_id", "entity_id", "text", "allow_tracing",
		"custom_auth_params", "custom_connection_data",
	}
	sessionFields = []string{
		"tool_slug", "arguments", "account", "version", "enable_auto_workbench_offload", "experimental",
		"input_responses", "request_state",
	}
	metaFields         = []string{"slug", "arguments", "version", "experimental", "input_responses", "request_state"}
	experimentalFields = []string{"custom_tools", "custom_toolkits"}
)

// invocation is a tool as some entry point names it.
type invocation struct {
	slug, user, account string
	// versions are all that the request attaches to the tool, on it or on its wrapper.
	versions  [3]string
	arguments jsontree.Value
	prose     jsontree.Value
}

func (w *decoding) decodeDirect(body jsontree.Value) {
	w.call.Via = action.ViaDirect
	w.onlyFields(body, directFields, w.AllowFields)
	w.invoke(invocation{
		slug: w.route.slug, user: w.user(body), account: w.account(body), versions: [3]string{w.text(body, "version")},
		arguments: w.object(body, "arguments"), prose: w.typed(body, "text", jsontree.String, "a string"),
	})
}

func (w *decoding) decodeSessionExecute(body jsontree.Value, slugField string, fields []string) {
	w.call.Via = action.ViaSession
	w.onlyFields(body, fields, w.AllowFields)
	w.onlyFields(body.Get("experimental"), experimentalFields, w.AllowFields)
	w.readRequestState(body, "request_state")
	if slug := w.required(body, slugField); slug != "" {
		w.invoke(invocation{
			slug: slug, account: w.account(body), versions: [3]string{w.text(body, "version")},
			arguments: w.object(body, "arguments"), prose: w.get(body, "text"),
		})
	}
}

// readRequestState reads what makes a call the continuation of one that asked for input.
func (w *decoding) readRequestState(object jsontree.Value, name string) {
	w.call.RequestState = string(w.typed(object, name, jsontree.String, "a string").Bytes())
}

// noArguments stands for arguments that were left out, which can have effects of their own: a tool's defaults.
var noArguments, _ = jsontree.Parse([]byte("{}"))

// toolStep judges a slug that is not a meta tool against the catalogs.
func (w *decoding) toolStep(in *invocation) action.Step {
	step := action.Step{Prose: in.prose}
	tool := w.Tools.Resolve(in.slug)
	if tool != nil {
		if !in.arguments.IsSet() {
			in.arguments = noArguments
		}
		unread := in.prose.IsSet()
		if w.IsFutile != nil && w.IsFutile(tool) {
			in.arguments, unread = noArguments, true
		}
		step.Action = tool.Action(action.Arguments{JSON: in.arguments, Unreadable: unread})
	}
	step.User, step.Account = in.user, in.account
	if tool == nil {
		step.Slug, step.Resource, step.Refusal = unknownTool(w.Tools, in.slug)
		return step
	}
	step.Refusal = w.checkPin(in, tool)
	return step
}

// checkPin refuses a call that may run another version of the tool than the one that was classified.
func (w *decoding) checkPin(in *invocation, tool *catalogs.Tool) *action.Refusal {
	isOther := func(version string) bool { return version != "" && version != tool.Version }
	code, why := action.VersionMismatch, "the call asks for another toolkit version"
	switch {
	case w.Tools.AnyVersion():
		return nil
	case w.call.Via == action.ViaDirect && in.versions[0] == "":
		code, why = action.UnpinnedTool, "the call names no toolkit version"
	case !slices.ContainsFunc(in.versions[:], isOther):
		return nil
	}
	fix := "leave the version out"
	if w.call.Via == action.ViaDirect {
		// A version in the code outranks the variable, which may well be set already.
		fix = "pass that version with the call, in place of any other in the code (an SDK that is given none reads " +
			catalogs.VersionVariable(tool.Toolkit) + "=" + tool.Version + ")"
	}
	fix += ", or ask the operator to set `tools known`"
	return action.Refuse(code, fix, "%s, and only %s has been classified", why, tool.Version)
}
