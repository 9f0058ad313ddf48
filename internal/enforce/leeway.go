package enforce

import (
	"reflect"
	"time"

	"github.com/firma-composio/caddy-firma/internal/exchange"
	"github.com/firma-composio/caddy-firma/internal/policy"
	"github.com/firma-composio/caddy-firma/internal/state"
)

// These keep the search for leeway cheaper than the round trip that it saves.
const (
	maxLeeway      = 16
	maxLeewayInput = 16 << 10
)

// leeway finds how many actions other replicas may have added to the view without changing
// the verdict. Counts move with every call, so a cached view of them is nearly always behind.
func (s *Stage) leeway(x *exchange.Exchange, now time.Time) state.Leeway {
	view := x.View
	leeway := state.Leeway{Actions: view.History.Actions, Denials: view.History.Denials}
	if len(x.Call.Steps) > 1 || len(x.Body.Bytes()) > maxLeewayInput {
		return leeway
	}
	var later []policy.Verdict
	for ; leeway.More < maxLeeway; leeway.More++ {
		view.History.Actions++
		if later = s.Verdicts(later[:0], x.Caller, &x.Call, view, now); !reflect.DeepEqual(later, x.Verdicts) {
			break
		}
	}
	return leeway
}
