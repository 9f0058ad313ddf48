package approval

import (
	"slices"

	"github.com/firma-composio/caddy-firma/internal/pipeline/action"
	"github.com/firma-composio/caddy-firma/internal/pipeline/exchange"
	"github.com/firma-composio/caddy-firma/internal/state"
)

// Covering returns a standing approval if every action that needs an approval is covered by one, and else nil.
// Where a batch draws on several, it returns that of the last action.
func (s *Service) Covering(x *exchange.Exchange, digest state.Digest) (*state.Approval, error) {
	used, err := s.findCover(x)
	if len(used) == 0 || err != nil {
		return nil, err
	}
	// A request that a person has rejected, or is looking at, is theirs to decide.
	if filed, err := s.isFiled(x, digest); filed || err != nil {
		return nil, err
	}
	last := used[len(used)-1]
	return &state.Approval{ID: last.ID, Status: state.Approved, By: last.By, Decided: last.Granted}, nil
}

// findCover lists the whole table only if the agent's last listing does not lead to a cover.
// That listing says only where to look: what covers a call is always read from the store.
func (s *Service) findCover(x *exchange.Exchange) ([]*Standing, error) {
	agent := x.Caller.Agent
	if listed, ok := s.listed.Load(agent); ok {
		calls := scopesOf(x)
		var ids []string
		for _, standing := range cover(listed.([]Standing), calls) {
			ids = append(ids, standing.ID)
		}
		records, err := s.store.Get(x.Context, standingTable, action.Union(ids)...)
		if used := cover(s.openOwn(records, agent), calls); used != nil || err != nil {
			return used, err
		}
	}
	records, err := s.store.List(x.Context, standingTable)
	list := s.openOwn(records, agent)
	if err != nil || len(list) == 0 {
		s.listed.Delete(agent)
		return nil, err
	}
	s.listed.Store(agent, list)
	return cover(list, scopesOf(x)), nil
}

func (s *Service) openOwn(records []state.Record, agent string) []Standing {
	return s.openStanding(slices.DeleteFunc(records, func(r state.Record) bool { return r.Owner != agent }))
}

// scopesOf returns the scope of each action that needs an approval.
func scopesOf(x *exchange.Exchange) (calls []Scope) {
	for i := range x.Call.Steps {
		if step := &x.Call.Steps[i]; step.NeedsApproval() {
			calls = append(calls, scopeOf(x, step))
		}
	}
	return calls
}

// cover returns the first standing approval that covers each call, or nil if some call has none.
func cover(list []Standing, calls []Scope) (used []*Standing) {
	for i := range calls {
		covers := func(scope Scope) bool { return scope.covers(&calls[i]) }
		at := slices.IndexFunc(list, func(s Standing) bool { return slices.ContainsFunc(s.Scopes, covers) })
		if at < 0 {
			return nil
		}
		used = append(used, &list[at])
	}
	return used
}
