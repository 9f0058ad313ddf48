package shared

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/firma-composio/caddy-firma/internal/pipeline/action"
)

// maintain does the background work. It ignores errors: requests meet the same ones, and the next beat tries again.
func (s *Store) maintain(ctx context.Context) {
	ticker := time.NewTicker(beatEvery)
	defer ticker.Stop()
	for ctx.Err() == nil {
		select {
		case <-ticker.C:
			_ = s.beat(ctx)
		case <-s.holds.wake:
			pause(ctx, gatherFor)
		case <-ctx.Done():
		}
		_ = s.flush(ctx)
	}
}

// beat renews this replica's leases, lets the server sweep, and restores or copies what has changed there.
func (s *Store) beat(ctx context.Context) error {
	inFlight, _ := s.holds.current(s.local())
	for {
		batch := inFlight[:min(len(inFlight), batchSize)]
		ids := make([]string, len(batch))
		for i, h := range batch {
			ids[i] = h.ID
		}
		r, err := s.call(ctx, "beat", ids)
		if errors.Is(err, errRecovering) {
			return s.restore(ctx)
		}
		if err != nil {
			return err
		}
		if inFlight = inFlight[len(batch):]; len(inFlight) == 0 {
			return s.copyBlocks(ctx, r.Blocks)
		}
	}
}

// memory is one batch of what a replica restores.
type memory struct {
	ID        string        `json:"id,omitzero"`
	Blocks    []record      `json:"blocks,omitempty"`
	Holds     []*hold       `json:"holds,omitempty"`
	Histories []keptHistory `json:"histories,omitempty"`
}

type keptHistory struct {
	Agent     string         `json:"agent"`
	Session   string         `json:"session"`
	Expires   int64          `json:"expires"`
	Actions   int64          `json:"actions"`
	Denials   int64          `json:"denials"`
	Classes   []action.Class `json:"classes,omitempty"`
	Resources []string       `json:"resources,omitempty"`
}

// restore tells a server that has lost state what this replica knows. Until then, the server refuses the replica.
func (s *Store) restore(ctx context.Context) error {
	s.blocks.syncing.Lock()
	defer s.blocks.syncing.Unlock()
	first, err := s.run(ctx, s.client, request{Op: "restore", Args: memory{ID: *s.id.Load()}})
	if err != nil {
		return err
	}
	var parts []memory
	for batch := range slices.Chunk(slices.Collect(maps.Values(s.blocks.copy)), batchSize) {
		parts = append(parts, memory{Blocks: batch})
	}
	for batch := range slices.Chunk(slices.Concat(s.holds.current(s.local())), batchSize) {
		parts = append(parts, memory{Holds: batch})
	}
	for batch := range slices.Chunk(s.cache.kept(), batchSize) {
		parts = append(parts, memory{Histories: batch})
	}
	for _, part := range parts {
		if _, err := s.run(ctx, s.client, request{Op: "restore", Args: part}); err != nil {
			return err
		}
	}
	s.see(first.Tick) // not a later one, which could hide another loss in between
	return nil
}

// kept returns the cached histories that the server once had.
func (c *cache) kept() (kept []keptHistory) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for key, h := range c.histories {
		if h.expires == 0 {
			continue
		}
		one := keptHistory{
			Agent: key.agent, Session: key.session, Expires: h.expires, Actions: h.Actions, Denials: h.Denials,
		}
		if h.Seen != nil {
			one.Classes, one.Resources = h.Seen.Classes, h.Seen.Resources()
		}
		kept = append(kept, one)
	}
	return kept
}
