package admin

import (
	"context"
	"net/http"

	"github.com/firma-composio/caddy-firma/internal/adminapi"
	"github.com/firma-composio/caddy-firma/internal/state"
	"github.com/firma-composio/caddy-firma/modules/app"
)

// actor is the name that an act is logged under. The admin API has no login, so it is
// known only for a request that shows an approver's credential.
func actor(site *app.Site, r *http.Request) string {
	if name, err := approver(site, r); err == nil {
		return name
	}
	return "admin"
}

func changePause(
	change func(*app.Site, context.Context, string, state.Scope) error,
) func(*app.Site, *http.Request) (adminapi.Pauses, error) {
	return func(site *app.Site, r *http.Request) (adminapi.Pauses, error) {
		scope, err := adminapi.ReadScope(r)
		if err == nil {
			err = change(site, r.Context(), actor(site, r), scope)
		}
		return adminapi.Pauses{Pauses: site.Store.Stops().Pauses()}, err
	}
}
