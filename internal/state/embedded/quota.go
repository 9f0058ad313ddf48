package embedded

import (
	"context"

	"github.com/firma-composio/caddy-firma/internal/proxy/fair"
	"github.com/firma-composio/caddy-firma/internal/state"
)

// quota counts what each owner holds of something that is bounded, such as a table's rows.
type quota struct {
	state.Table
	used  int
	owned map[string]int
}

// quotaNamed returns the quota of a table or an option, and makes it the first time.
func (s *Store) quotaNamed(name string) *quota {
	if s.quotas[name] == nil {
		s.quotas[name] = &quota{Table: state.Table{Name: name}, owned: map[string]int{}}
	}
	return s.quotas[name]
}

func (q *quota) fits(owner string, more int) bool {
	return q.owned[owner]+more <= q.Bound.PerAgent && q.used+more <= q.Bound.Total
}

func (q *quota) charge(owner string, n int) {
	q.used += n
	if q.owned[owner] += n; n <= 0 && q.owned[owner] == 0 {
		delete(q.owned, owner)
	}
}

var _ state.Bounded = (*Store)(nil)

// SetBounds implements state.Bounded.
func (s *Store) SetBounds(bounds state.Bounds) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.bounds = bounds
	for name, bound := range bounds {
		s.quotaNamed(name).Bound = bound
	}
}

// Usage implements state.Bounded. A row that has expired counts until the next sweep.
func (s *Store) Usage(context.Context) (all []fair.Usage, _ error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for name, q := range s.quotas {
		usage := q.Usage()
		for agent, held := range q.owned {
			usage.Add(agent, int64(held))
		}
		if name != marks.Name {
			all = append(all, usage)
		}
	}
	return all, nil
}
