package approval

import (
	"context"
	"errors"

	"github.com/firma-composio/caddy-firma/internal/identity"
	"github.com/firma-composio/caddy-firma/internal/pipeline/exchange"
	"github.com/firma-composio/caddy-firma/internal/state"
)

// places has a record for each pending request of a user who has their own history, and the user is its owner.
// One user gets at most half of the agent's places, and no more than an agent does by default, so others can ask.
func (s *Service) places() state.Table {
	bound := state.Bound{PerAgent: min((s.MaxPending+1)/2, DefaultMaxPending), Total: 200_000}
	return state.Table{Name: "approval_places", Bound: bound, OftenFull: true}
}

// file asks the store for an approval.
func (s *Service) file(x *exchange.Exchange, request state.Approval) (filed state.Approval, isNew bool, err error) {
	user, _ := identity.CheckSession(x.Subject.Session)
	if user == "" {
		return s.store.Ask(x.Context, request, s.MaxPending)
	}
	place := state.Record{Key: request.ID, Owner: digestOf(request.Agent, user), Expires: request.Expires}
	switch err = s.store.Put(x.Context, s.places(), place); {
	case errors.Is(err, state.ErrFull):
		return s.store.Ask(x.Context, request, 0) // which still finds a request that is filed
	case err == nil:
		filed, isNew, err = s.store.Ask(x.Context, request, s.MaxPending)
	}
	if !isNew {
		s.freePlace(context.WithoutCancel(x.Context), request.ID)
	}
	return filed, isNew, err
}

// freePlace ignores the store's errors, since a place also expires with its request.
func (s *Service) freePlace(ctx context.Context, id string) { _ = s.store.Delete(ctx, s.places(), id) }
