package gate

import (
	"fmt"
	"maps"
	"slices"

	"github.com/firma-composio/caddy-firma/internal/spelling"
	"github.com/firma-composio/caddy-firma/internal/state"
)

// provisionTables sets the bounds once the config is in force, since the store outlives configs that fail.
func (h *Handler) provisionTables() error {
	for name, bound := range h.Tables {
		if _, isKnown := state.DefaultBounds[name]; !isKnown {
			return spelling.Unknown("table", name, slices.Sorted(maps.Keys(state.DefaultBounds)))
		}
		if err := bound.Check(); err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
	}
	h.site.TakeOvers = append(h.site.TakeOvers, func() {
		if store, ok := h.site.Store.(state.Bounded); ok {
			store.SetBounds(h.Tables.WithDefaults(h.Approvals.MaxPending))
		}
	})
	return nil
}
