package approval

import (
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/firma-composio/caddy-firma/internal/pipeline/action"
	"github.com/firma-composio/caddy-firma/internal/pipeline/exchange"
	"github.com/firma-composio/caddy-firma/internal/state"
)

// Request is an approval as an approver sees it. Its actions are an agent's text.
type Request struct {
	ID      string       `json:"id"`
	Agent   string       `json:"agent"`
	Status  state.Status `json:"status"`
	Asked   time.Time    `json:"asked"`
	Expires time.Time    `json:"expires"`
	By      string       `json:"by,omitempty"`
	Decided time.Time    `json:"decided,omitzero"`
	// User is the user of all its actions, if they have one.
	User string `json:"user,omitempty"`
	// Note is what the agent is told of a rejection.
	Note string `json:"note,omitempty"`
	// StandsUntil is set if the approval was a standing one.
	StandsUntil time.Time `json:"stands_until,omitzero"`
	// Waiting says that the agent's call is being held now.
	Waiting bool `json:"waiting,omitzero"`
	// Delivery is nil until the agent's call has met its approval.
	Delivery *Delivery `json:"delivery,omitzero"`
	// Link opens and decides this one request. Only the webhook is given it.
	Link string `json:"link,omitempty"`
	// Reasons are the texts of the rules that ask.
	Reasons []string `json:"reasons"`
	// Resources name the request's actions in order.
	Resources []string `json:"resources"`
	// Actions is empty once decided, and after a restart until the agent sends the request again.
	Actions []Action `json:"actions,omitempty"`
}

// Action is one action of a held request.
type Action struct {
	Resource   string         `json:"resource"`
	Class      action.Class   `json:"class"`
	Also       []action.Class `json:"also,omitempty"`
	User       string         `json:"user,omitempty"`
	Account    string         `json:"account,omitempty"`
	Recipients []string       `json:"recipients,omitempty"`
	Channels   []string       `json:"channels,omitempty"`
	Arguments  jsontext.Value `json:"arguments,omitzero"`
	// Outside lists the recipients and channels that are outside. It is nil, not empty, when there is no home.
	Outside []string `json:"outside,omitzero"`
	// Mentioned lists the outsiders who appeared only in the text of something that the agent read.
	Mentioned []string `json:"mentioned,omitempty"`
	// Findings are the kinds of thing that the inspectors found, and LinkHosts the hosts linked to outside home.
	Findings  []string `json:"findings,omitempty"`
	LinkHosts []string `json:"link_hosts,omitempty"`
	// Text is what else the call consists of: prose that Composio would turn into arguments
	// or, where the action is not a tool, the method and URL, and any body that is not in Arguments.
	Text string `json:"text,omitempty"`
	// Truncated says that the request is too large to show whole: some of the above is cut short or left out.
	Truncated bool `json:"truncated,omitzero"`
	// Scope is what a standing approval would cover. It is nil if the action needs no approval.
	Scope *Scope `json:"scope,omitzero"`
}

func (r Request) withoutArguments() Request {
	r.Actions = nil
	return r
}

// maxDetails is what the state store takes, less room for the seal.
const maxDetails = 256<<10 - 64

// sealDetails encrypts the actions, because a shared store may write them to its disk.
// It shortens what is longest until they fit, so padding one argument hides no other.
func (s *Service) sealDetails(x *exchange.Exchange, digest state.Digest) ([]byte, error) {
	for room := maxDetails; ; room /= 4 {
		actions := make([]Action, len(x.Call.Steps))
		for i := range x.Call.Steps {
			actions[i] = describeStep(x, &x.Call.Steps[i], room)
			actions[i].Scope = offeredScope(x, &x.Call.Steps[i], &actions[i], room)
		}
		// A URL or another host's body can hold any bytes.
		details, err := json.Marshal(actions, jsontext.AllowInvalidUTF8(true))
		if err != nil {
			return nil, err
		}
		if len(details) <= maxDetails || room == 0 {
			return s.seal.Seal(nil, nil, details, digest[:]), nil
		}
	}
}

func textOf(x *exchange.Exchange, step *action.Step) string {
	switch {
	case x.Kind == exchange.Tunnel:
		return ""
	case x.Call.Via == action.ViaHost:
		return strings.TrimSuffix(x.Request.Method+" "+x.URI+"\n"+string(x.Body.Bytes()), "\n")
	case x.Call.Via == action.ViaRoute:
		return x.Request.Method + " " + x.URI
	default:
		return step.Prose.Text()
	}
}

func describeStep(x *exchange.Exchange, step *action.Step, room int) Action {
	a := Action{Resource: step.Resource, Class: step.Class, Also: step.Also, User: step.User, Account: step.Account}
	shorten := func(text string) string {
		a.Truncated = a.Truncated || len(text) > room
		return action.Clip(text, room)
	}
	shortenList := func(list []string) (kept []string) {
		a.Truncated = a.Truncated || len(list) > room/16
		for _, item := range list[:min(len(list), room/16)] {
			kept = append(kept, shorten(item))
		}
		return kept
	}
	reach := step.Reach()
	a.Recipients = shortenList(reach.Recipients)
	a.Channels = shortenList(reach.Channels)
	a.Text = shorten(textOf(x, step))
	a.Findings, a.LinkHosts = shortenList(step.Findings), shortenList(step.LinkHosts)
	if audience := step.Audience; audience != nil && audience.HasHome {
		a.Outside, a.Mentioned = append([]string{}, shortenList(audience.Outside)...), shortenList(audience.Mentioned)
	}

	arguments := step.Arguments.JSON
	if len(arguments.Raw()) <= room {
		a.Arguments = arguments.Raw()
		return a
	}
	shortened := map[string]string{}
	for key, value := range arguments.Members() {
		if len(shortened) >= room/16 {
			break
		}
		text := value.Text()
		if text == "" {
			text = string(value.Raw())
		}
		shortened[shorten(string(key))] = shorten(text)
	}
	a.Arguments, _ = json.Marshal(shortened, json.Deterministic(true)) // valid UTF-8 strings always encode
	a.Truncated = true
	return a
}

func (s *Service) describe(approval state.Approval) Request {
	request := Request{
		ID: approval.ID, Agent: approval.Agent,
		Status: approval.Status, Asked: approval.Asked, Expires: approval.Expires,
		By: approval.By, Decided: approval.Decided, Reasons: approval.Reasons, Resources: approval.Resources,
	}
	if details, err := s.seal.Open(nil, nil, approval.Details, approval.Digest[:]); err == nil {
		_ = json.Unmarshal(details, &request.Actions) // sealed by us, so well-formed
	}
	actions := request.Actions
	if len(actions) > 0 && !slices.ContainsFunc(actions, func(a Action) bool { return a.User != actions[0].User }) {
		request.User = actions[0].User
	}
	return request
}
