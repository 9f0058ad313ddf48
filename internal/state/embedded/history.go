package embedded

import (
	"context"
	"strings"

	"github.com/firma-composio/caddy-firma/internal/pipeline/action"
	"github.com/firma-composio/caddy-firma/internal/state"
	"github.com/firma-composio/caddy-firma/internal/storage/wal"
)

// history is what a capability's session has done.
type history struct {
	action.History
	parent                     string
	seenVersion, countsVersion uint64
	seenAt                     wal.Mark
	unlogged                   bool
	// began is the tick of the first commit.
	began int64
	// beforeGrowth is the history as it was before its sets last grew, if canShrink.
	beforeGrowth action.History
	canShrink    bool
}

// growth is one step from a small set to the next.
type growth struct {
	from     *action.Seen
	resource string
	class    action.Class
}

const maxSharedSize, maxSharedSets = 16, 4096

// grow returns seen with a resource and class added. Most users of a product call the same
// few tools, so they share their sets, which spares the garbage collector most of its work.
func (s *Store) grow(seen *action.Seen, resource string, class action.Class) *action.Seen {
	if seen.With(resource, class) == seen {
		return seen
	}
	step := growth{seen, strings.Clone(resource), class}
	if seen != nil && seen.Len() >= maxSharedSize {
		return seen.With(step.resource, class)
	}
	if s.grown[step] == nil {
		if len(s.grown) == maxSharedSets {
			clear(s.grown)
		}
		s.grown[step] = seen.With(step.resource, class)
	}
	return s.grown[step]
}

// record adds a change to its history, which is nil if there is none yet. After an error nothing has changed.
func (s *Store) record(c *state.Change, r *row[history], receipt *state.Receipt, now int64) (urgency, error) {
	counts := len(c.Dispatched) > 0 || c.Denials > 0
	if r == nil && !counts {
		return lazy, nil
	}
	var before history
	if r != nil {
		before = r.value
	} else if err := s.histories.room(c.Subject.Agent, 1, now); err != nil {
		if c.Subject.HistoryUnused {
			err = nil
		}
		return lazy, err
	}
	seen := before.Seen
	for i := range c.Dispatched {
		step := &c.Dispatched[i]
		seen = s.grow(seen, step.Resource, step.Class)
		for _, class := range step.Also {
			seen = s.grow(seen, step.Resource, class)
		}
	}
	grew := seen != before.Seen
	if grew && seen.Len() > state.MaxResources {
		return lazy, state.Full("tools in this history")
	}

	need := lazy
	// If an earlier request added the same class and that is not synced yet, this one must wait too.
	unsaved := len(c.Dispatched) > 0 && (grew || !s.journal.Saved(before.seenAt))
	if c.Subject.ReadsCounts && counts || c.Subject.ReadsSeen && unsaved {
		need = synced
		// A refusal sends nothing, so it counts in memory whatever the disk does.
		if err := s.journal.Err(); err != nil && len(c.Dispatched) > 0 {
			return lazy, err
		}
	} else if unsaved {
		need = prompt
	}

	key := named{c.Subject.Agent, c.Subject.Session}
	if r == nil {
		key = key.clone()
		r = s.histories.add(key, key.agent, 0)
		r.value.began = receipt.Ticket.Tick
		s.log().reset(key) // the journal may hold an expired history of that name
	}
	h := &r.value
	r.expires = max(r.expires, now+c.Subject.HistoryIdle().Microseconds(), c.Subject.SessionExpires.UnixMicro())
	receipt.Parent = h.parent
	if grew {
		h.beforeGrowth, h.canShrink = h.History, true
	}
	if counts {
		h.Actions += int64(len(c.Dispatched))
		h.Denials += int64(c.Denials)
		h.countsVersion = uint64(receipt.Ticket.Tick)
	}
	if last := len(c.Dispatched) - 1; last >= 0 {
		h.parent = c.Dispatched[last].ID
	}
	if grew {
		h.Seen, h.seenVersion = seen, h.countsVersion
		h.seenAt = s.journal.Mark()
		for _, step := range c.Dispatched {
			s.log().seen(key, append([]action.Class{step.Class}, step.Also...), []string{step.Resource})
		}
	}
	if need != lazy {
		s.log().counts(key, r)
	} else if !h.unlogged {
		h.unlogged = true
		s.unlogged = append(s.unlogged, key)
	}
	return need, nil
}

// takeBack removes a request that was never sent from its history. The sets return to what
// they were before they last grew, once all the actions since then have been taken back.
func (s *Store) takeBack(receipt *state.Receipt) {
	s.mu.Lock()
	defer s.mu.Unlock()
	ticket := &receipt.Ticket
	key := named{ticket.Agent, ticket.Session}
	r := s.histories.rows[key]
	if r == nil || r.value.began > ticket.Tick {
		return
	}
	h, before := &r.value, &r.value.beforeGrowth
	if h.countsVersion == uint64(ticket.Tick) {
		h.parent = receipt.Parent
	}
	h.Actions -= int64(ticket.Actions)
	h.countsVersion = uint64(s.next(s.now()))
	switch {
	case !h.canShrink:
	case uint64(ticket.Tick) < h.seenVersion:
		before.Actions -= int64(ticket.Actions)
	case h.Actions == before.Actions:
		h.Seen, h.seenVersion = before.Seen, h.countsVersion
		h.canShrink = false
		s.log().reset(key)
		if h.Seen != nil {
			s.log().seen(key, h.Seen.Classes, h.Seen.Resources())
		}
	}
	s.log().counts(key, r)
}

// logCounts gives the journal the counts that no rule was waiting for.
func (s *Store) logCounts() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, key := range s.unlogged {
		if r := s.histories.rows[key]; r != nil {
			r.value.unlogged = false
			s.log().counts(key, r)
		}
	}
	s.unlogged = s.unlogged[:0]
}

// ResetSession implements state.Store.
func (s *Store) ResetSession(_ context.Context, agent, session string) error {
	return s.save(func(int64) error {
		s.histories.drop(named{agent, session})
		s.log().reset(named{agent, session})
		return nil
	})
}
