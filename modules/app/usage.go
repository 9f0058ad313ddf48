package app

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/firma-composio/caddy-firma/internal/proxy/fair"
	"github.com/firma-composio/caddy-firma/internal/state"
)

// usage reports on all that is bounded. It leaves out the tables of a store that does not answer.
func (s *Site) usage(ctx context.Context) []fair.Usage {
	all := append(s.Server.Usage(), s.Decoder.Budget.Usage())
	if store, ok := s.Store.(state.Bounded); ok {
		tables, _ := store.Usage(ctx)
		all = append(all, tables...)
	}
	slices.SortFunc(all, func(a, b fair.Usage) int { return strings.Compare(a.Name, b.Name) })
	return all
}

// nearlyFull is the percentage from which the status warns.
const nearlyFull = 80

func (s *Site) usageWarnings(all []fair.Usage) (warnings []string) {
	warn := func(what string, used, bound int64) bool {
		isNear := bound > 0 && 100*used >= nearlyFull*bound
		if isNear {
			warnings = append(warnings,
				fmt.Sprintf("%s is %d%% full (%s of %s)",
					what, 100*used/bound, humanize.Comma(used), humanize.Comma(bound)))
		}
		return isNear
	}
	for _, usage := range all {
		if !warn(usage.Name, usage.Used, usage.Bound) {
			warn("the share of agent "+usage.Agent+" in "+usage.Name, usage.AgentUsed, usage.AgentBound)
		}
	}
	for _, agent := range s.Server.Slowed() {
		warnings = append(warnings, "agent "+agent+" is refused faster than max_refusals, so its refusals are slowed")
	}
	return warnings
}
