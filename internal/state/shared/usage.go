package shared

import (
	"context"
	"strconv"
	"strings"

	"github.com/firma-composio/caddy-firma/internal/proxy/fair"
	"github.com/firma-composio/caddy-firma/internal/state"
)

var _ state.Bounded = (*Store)(nil)

// SetBounds implements state.Bounded. Each replica applies its own bounds.
func (s *Store) SetBounds(bounds state.Bounds) {
	s.bounds.Store(&bounds)
	s.script.Store(newScript(bounds))
}

// Usage implements state.Bounded.
func (s *Store) Usage(ctx context.Context) ([]fair.Usage, error) {
	tables := map[string]fair.Usage{state.Blocks.Name: state.Blocks.Usage()}
	for _, value := range s.tables.Range {
		table := value.(state.Table)
		tables[nameOf(table)] = table.Usage()
	}
	for name, bound := range *s.bounds.Load() {
		key := nameOf(state.Table{Name: name})
		if own := scriptTables[name]; own != nil {
			key = own[0]
		}
		tables[key] = bound.Usage(name)
	}

	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	var all []fair.Usage
	for key, usage := range tables {
		counts, err := s.client.HGetAll(ctx, s.keys[0]+key+":owned").Result()
		if err != nil {
			return nil, s.explain(err)
		}
		for field, count := range counts {
			if agent, isAgent := strings.CutPrefix(field, "@"); isAgent {
				held, _ := strconv.ParseInt(count, 10, 64) // the server wrote it as a number
				usage.Add(agent, held)
			}
		}
		all = append(all, usage)
	}
	return all, nil
}
