package console

import (
	"context"

	"github.com/firma-composio/caddy-firma/internal/adminapi"
	"github.com/firma-composio/caddy-firma/internal/state"
)

// Switch pauses and resumes a proxy's calls in someone's name.
type Switch interface {
	Pause(ctx context.Context, by string, scope state.Scope) error
	Resume(ctx context.Context, by string, scope state.Scope) error
}

func serveSwitch(change func(Switch, context.Context, string, state.Scope) error) func(visit) (struct{}, error) {
	return func(v visit) (none struct{}, err error) {
		scope, err := adminapi.ReadScope(v.Request)
		if err != nil {
			return none, err
		}
		return none, change(v.proxy.Switch, v.Context(), v.name, scope)
	}
}
