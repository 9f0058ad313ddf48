package exchange

import (
	"errors"

	"github.com/firma-composio/caddy-firma/internal/pipeline/action"
	"github.com/firma-composio/caddy-firma/internal/state"
)

// Paused refuses what a pause covers, and ErrPaused ends what was already open.
var (
	Paused = &action.Refusal{
		Code: action.Paused, Why: "an operator has paused these calls",
		Fix: "stop, and tell the user that the operator must lift the pause",
	}
	ErrPaused = errors.New("an operator paused it")
)

// MayBePaused refuses a request that could be for a paused user.
var MayBePaused = &action.Refusal{
	Code: action.Paused, Why: "an operator has paused a user, and this request does not show that it is for another",
	Fix: "name the user, use a session that was opened through the proxy, or wait until the pause is lifted",
}

// Party is whom a request acts for.
type Party struct {
	Agent string
	Users []string
	// Anyone says that the request could act for a user whom it does not name.
	Anyone bool
}

// Party returns whom a judged request with a caller acts for.
func (x *Exchange) Party() Party {
	call := &x.Call
	party := Party{Agent: x.Caller.Agent}
	add := func(user string) {
		switch bound := x.Caller.User; {
		case user == "":
			party.Anyone = party.Anyone || bound == ""
		case bound != "" && user != bound:
			party.Anyone = true // the caller must not learn whether that user is paused
		default:
			party.Users = append(party.Users, user)
		}
	}
	if x.Caller.User != "" {
		add(x.Caller.User)
	}
	if call.Refusal != nil && call.Refusal.Code == action.UserNotGranted {
		party.Anyone = true // monitor mode would send it
		return party
	}
	for _, user := range call.Users {
		add(user)
	}
	for i := range call.Steps {
		// A listing names its users in its query, not in its step.
		step, listsUsers := &call.Steps[i], call.Via == action.ViaRoute && len(call.Users) > 0
		if (step.IsComposio() || call.Via != action.ViaHost) && (step.User != "" || !listsUsers) {
			add(step.User)
		}
	}
	switch {
	case len(call.Steps) > 0, call.Via == action.ViaHost:
	case call.Session != "" && x.View.Session != nil:
		add(x.View.Session.User)
	case !call.Passed, call.Session != "" && call.Response != action.ResponseSession:
		add("") // reading a session stays open, because that is how the proxy learns whose it is
	}
	return party
}

// Refusal returns nil unless a pause covers the party.
func (p Party) Refusal(stops *state.Stops) *action.Refusal {
	if stops.Paused(state.Scope{Agent: p.Agent}) {
		return Paused
	}
	for _, user := range p.Users {
		if stops.Paused(state.Scope{Agent: p.Agent, User: user}) {
			return Paused
		}
	}
	if p.Anyone && stops.PausesUsers(p.Agent) {
		return MayBePaused
	}
	return nil
}

// OpenEnded says that the exchange is a tunnel, a stream or a hold, which may not end soon by itself.
func (x *Exchange) OpenEnded(is bool) {
	var party *Party
	if is {
		party = new(x.Party()) // the sweep cannot read the call, which may change under it
	}
	x.party.Store(party)
}

// IsPaused reports whether the exchange is open-ended and a pause covers it. Any goroutine may call it.
func (w *Watch) IsPaused(stops *state.Stops) bool {
	party := w.party.Load()
	return party != nil && party.Refusal(stops) != nil
}
