package state

import (
	"cmp"
	"context"
	"errors"

	"github.com/firma-composio/caddy-firma/internal/proxy/fair"
)

// Bound is how much a table holds for one agent, and for all.
type Bound struct {
	PerAgent int `json:"per_agent,omitempty"`
	Total    int `json:"total,omitempty"`
}

// Bounds has the Bound of each table, in rows, under the name of its option.
type Bounds map[string]Bound

// Details names the one bound that is in bytes: that of the details of pending approvals.
const Details = "approval_details"

// DefaultBounds are those of both stores. They hold 100,000 end users under one agent, with room to spare.
var DefaultBounds = Bounds{
	"histories":       {250_000, 1_000_000},
	"limits":          {500_000, 2_000_000},
	"writes":          {25_000, 250_000},
	"sessions":        {250_000, 1_000_000},
	"session_updates": {125_000, 500_000},
	"approvals":       {500, 10_000},
	Details:           {8 << 20, 64 << 20},

	// The rest bound the Table of the same name.
	"account_owners":     {500_000, 1_000_000},
	"sign_ins":           {125_000, 500_000},
	"continuations":      {125_000, 500_000},
	"standing_approvals": {2_000, 10_000},
	"learned":            {1_000_000, 2_000_000},
	"learned_marks":      {500_000, 1_000_000},
	"visited_hosts":      {250_000, 1_000_000},
}

// usualDetails is the room for its details, in bytes, that each pending request has by default.
const usualDetails = 16 << 10

// Check reports a bound that makes no sense. Zero stands for the default.
func (b Bound) Check() error {
	if min(b.PerAgent, b.Total) < 0 || max(b.PerAgent, b.Total) > 1<<40 {
		return errors.New("a table's bound must be from 1 to 2^40")
	}
	if b.Total != 0 && b.Total < b.PerAgent {
		return errors.New("a table's total must be at least its bound for one agent")
	}
	return nil
}

// WithDefaults fills in the bounds that are zero, leaving room for maxPending requests of each agent.
func (b Bounds) WithDefaults(maxPending int) Bounds {
	maxPending = min(maxPending, 1<<24)
	// Decided requests take room too.
	least := map[string]int{"approvals": 2 * maxPending, Details: usualDetails * maxPending}
	all := Bounds{}
	for name, usual := range DefaultBounds {
		perAgent := cmp.Or(b[name].PerAgent, max(usual.PerAgent, least[name]))
		all[name] = Bound{perAgent, cmp.Or(b[name].Total, max(usual.Total, 4*perAgent))}
	}
	return all
}

// Usage returns the usage of an empty table with this bound.
func (b Bound) Usage(name string) fair.Usage {
	return fair.Usage{Name: name, Bound: int64(b.Total), AgentBound: int64(b.PerAgent)}
}

// Bounded is a Store whose bounds the config sets, and which reports how full it is. The built-in stores are.
type Bounded interface {
	// SetBounds takes a bound for every table, and applies to new rows.
	// A table that is over its bound keeps what it has.
	SetBounds(Bounds)
	Usage(context.Context) ([]fair.Usage, error)
}
