package composio

import (
	"slices"
	"strings"

	"github.com/firma-composio/caddy-firma/catalogs"
	"github.com/firma-composio/caddy-firma/internal/jsontree"
	"github.com/firma-composio/caddy-firma/internal/pipeline/action"
)

// rawFields are the top-level fields of a raw API call, beside the one that says whose account it uses.
var rawFields = []string{"endpoint", "method", "body", "binary_body", "parameters", "custom_connection_data"}

// decodeRawCall takes the whole body for the arguments, so that an approval shows it and fits no other.
func (w *decoding) decodeRawCall(body jsontree.Value) {
	selector := "connected_account_id"
	w.call.Via = action.ViaDirect
	if w.route.session != "" {
		w.call.Via, selector = action.ViaSession, "toolkit_slug"
	}
	w.onlyFields(body, append([]string{selector}, rawFields...), w.AllowFields)
	if w.typed(body, "endpoint", jsontree.String, "a string").Text() == "" {
		w.fail(malformed(`"endpoint" is missing`))
	}
	w.required(body, "method")
	for parameter := range w.typed(body, "parameters", jsontree.Array, "a list").Elements() {
		if strings.EqualFold(strings.TrimSpace(w.text(parameter, "name")), "Authorization") {
			w.fail(credentialOverride)
		}
	}

	toolkit, account := "", w.text(body, selector)
	if w.call.Via == action.ViaSession {
		toolkit, account = w.required(body, selector), ""
	}
	step := action.Step{Action: w.Tools.RawCall(toolkit).Action(action.Arguments{JSON: body})}
	step.Account = account
	w.call.Steps = append(w.call.Steps, step)
}

const askForAny = "ask the operator to set `tools any`"

// unknownTool describes and refuses a slug that the set does not admit.
func unknownTool(tools *catalogs.Set, name string) (slug, resource string, refusal *action.Refusal) {
	slug, toolkit := clip(name), action.LifecycleToolkit
	switch {
	case slices.Contains(catalogs.RemoteSlugs, name):
		refusal = remoteExecution
	case strings.HasPrefix(name, catalogs.MetaPrefix) && tools.Known().Tool(name) == nil:
		refusal = unsupportedMeta
	default:
		toolkit, refusal = catalogs.UnknownToolkit, notInCatalog(tools, name)
	}
	return slug, action.Resource(toolkit, slug), refusal
}

func notInCatalog(tools *catalogs.Set, slug string) *action.Refusal {
	const askForKnown = "ask the operator to set `tools known`"
	why := "no catalog classifies this tool"
	var fix string
	nearest, nearestKnown := tools.Nearest(slug), tools.Known().Nearest(slug)
	switch {
	case tools.Unclassified(slug):
		why, fix = "its catalog gives this tool no class", "ask the operator to classify it"
	case nearestKnown == slug:
		why, fix = "only pinned tools are admitted, and this one has no pin", askForKnown
	case nearest != "" && (nearest == nearestKnown || !strings.EqualFold(slug, nearestKnown)):
		fix = "check the slug: the nearest is " + nearest
		if nearest != strings.ToUpper(slug) && !tools.AdmitsUnknown() {
			fix += "; if the tool is new, " + askForAny
		}
	case nearestKnown != "":
		fix = "check the slug: the nearest is " + nearestKnown + ", for which you must " + askForKnown
	case tools.AdmitsUnknown():
		fix = "write the slug as Composio lists it, in capitals, digits and underscores"
	case tools.ToolkitOf(slug) != "":
		fix = "check the slug against `caddy firma catalog list`, or " + askForAny
	default:
		fix = "check the slug, or " + askForAny + " or to add its toolkit with `caddy firma catalog refresh`"
	}
	return &action.Refusal{Code: action.UnknownTool, Why: why, Fix: fix}
}

var (
	remoteExecution = &action.Refusal{
		Code: action.RemoteExecutionUnsupported, Why: "code that runs on Composio's side can call any tool unseen",
		Fix: "call the tools themselves, and create the session with the workbench off",
	}
	unsupportedMeta = &action.Refusal{
		Code: action.UnsupportedMetaTool,
		Why:  "the proxy does not judge this meta tool, or does not judge it inside another",
		Fix:  "call the tools themselves, or list them in one " + multiExecute,
	}
)
