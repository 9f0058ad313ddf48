package embedded

import (
	"context"
	"strings"

	"github.com/firma-composio/caddy-firma/internal/state"
)

// View implements state.Store.
func (s *Store) View(subject state.Subject) state.View {
	now := s.now()
	s.mu.Lock()
	defer s.mu.Unlock()
	h, remembered := s.find(&subject, now)
	return s.viewOf(&subject, h, remembered)
}

func (s *Store) find(subject *state.Subject, now int64) (*row[history], *row[session]) {
	return s.histories.live(named{subject.Agent, subject.Session}, now), s.sessions.rows[subject.ComposioSession]
}

func (s *Store) viewOf(subject *state.Subject, h *row[history], remembered *row[session]) (view state.View) {
	if h != nil {
		view.History = h.value.History
		view.Version.Seen, view.Version.Counts = h.value.seenVersion, h.value.countsVersion
	}
	if remembered != nil {
		view.Session, view.Version.Session = remembered.value.known, remembered.value.version
	}
	if subject.ComposioSession != "" && (remembered == nil || view.Session.Creator == "") &&
		s.mayHaveDropped(subject.ComposioSession) {
		view.Forgotten, view.Version.Session = true, ^view.Version.Session
	}
	return view
}

// urgency is how far a change must have got towards the disk before its request is sent.
type urgency uint8

const (
	lazy    urgency = iota // it is written in the background
	prompt                 // it is written, but a failure is ignored
	written                // it is written
	synced                 // it is written and synced
)

// Commit implements state.Store.
func (s *Store) Commit(_ context.Context, c *state.Change) (state.Receipt, error) {
	if err := c.Check(); err != nil {
		return state.Receipt{}, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	var receipt state.Receipt
	need, err := s.commit(c, &receipt, s.now())
	// The writing is left to Saved, where one system call serves all the requests that shared the audit log's sync.
	switch need {
	case prompt:
		receipt.Saved = s.tryWrite
	case written:
		receipt.Saved = s.journal.Write
	case synced:
		receipt.Saved = s.journal.StartSync()
	}
	return receipt, err
}

func (s *Store) commit(c *state.Change, receipt *state.Receipt, now int64) (urgency, error) {
	if c.TokenID != "" && s.blocks.rows[c.TokenID] != nil {
		receipt.Conflict = state.TokenRevoked
		return lazy, nil
	}
	h, remembered := s.find(&c.Subject, now)
	if moved(c, s.viewOf(&c.Subject, h, remembered).Version) {
		receipt.Conflict = state.Stale
		return lazy, nil
	}
	holds := c.Holds()
	if holds {
		if s.findConflict(c, receipt, now); receipt.Conflict != state.NoConflict {
			return lazy, nil
		}
		if err := s.roomToHold(c, now); err != nil {
			return lazy, err
		}
	}
	receipt.Ticket = state.Ticket{
		Agent: c.Subject.Agent, Session: c.Subject.Session, Actions: len(c.Dispatched), Time: now, Tick: s.next(now),
	}
	need, err := s.record(c, h, receipt, now)
	if err != nil {
		return lazy, err
	}

	if remembered != nil {
		s.renewSession(c.Subject.ComposioSession, remembered, now)
	}
	if holds {
		need = max(need, s.hold(c, receipt, now))
	}
	return need, nil
}

func moved(c *state.Change, current state.Version) bool {
	return c.Subject.ReadsSeen && c.Basis.Seen != current.Seen ||
		c.Subject.ReadsCounts && c.Basis.Counts != current.Counts ||
		c.Subject.ReadsComposioSession && c.Basis.Session != current.Session
}

func (s *Store) findConflict(c *state.Change, receipt *state.Receipt, now int64) {
	agent := c.Subject.Agent
	if earlier := s.writes.live(digested{agent, c.Write}, now); earlier != nil {
		receipt.Conflict = state.WriteLost
		if earlier.expires == never {
			if earlier.value.settled == nil {
				earlier.value.settled = make(chan struct{})
			}
			receipt.Conflict, receipt.Retry = state.WriteInFlight, earlier.value.settled
		}
		return
	}
	for i, spend := range c.Spend {
		if wait := s.waitForRoom(agent, spend.Limit, spend.Actions, now); wait > 0 {
			*receipt = state.Receipt{Conflict: state.LimitReached, Exceeded: i, RetryAfter: wait}
			return
		}
	}
	if c.Approval != (state.Digest{}) {
		if r := s.approvals.live(digested{agent, c.Approval}, now); r == nil || r.value.Status != state.Approved {
			receipt.Conflict = state.NotApproved
		}
	}
}

func (s *Store) roomToHold(c *state.Change, now int64) error {
	if err := s.journal.Err(); err != nil {
		return err
	}
	agent, newLimits := c.Subject.Agent, 0
	for _, spend := range c.Spend {
		if s.limits.live(named{agent, spend.Limit.Key}, now) == nil {
			newLimits++
		}
	}
	if err := s.limits.room(agent, newLimits, now); err != nil {
		return err
	}
	if c.RebindsSession() && s.rebinds.live(c.Subject.ComposioSession, now) == nil {
		if err := s.rebinds.room(agent, 1, now); err != nil {
			return err
		}
	}
	if c.Write != (state.Digest{}) {
		return s.writes.room(agent, 1, now)
	}
	return nil
}

// write marks a write that must not be sent again. Its row never expires while the write is in flight.
type write struct {
	settled chan struct{} // closed when the write ends; nil until a request waits for that
}

// held is what one admitted request took.
type held struct {
	agent    string
	write    state.Digest
	spent    []spent
	approval *state.Approval
	rebinds  string
	released bool
}

func (s *Store) hold(c *state.Change, receipt *state.Receipt, now int64) urgency {
	h := &held{agent: c.Subject.Agent, write: c.Write}
	receipt.Ticket.Hold = h
	if c.Write != (state.Digest{}) {
		key := digested{h.agent, c.Write}
		s.writes.add(key, h.agent, never)
		s.log().write(key, never)
	}
	for _, spend := range c.Spend {
		h.spent = append(h.spent, s.spend(h.agent, spend, now))
	}
	if c.Approval != (state.Digest{}) {
		h.approval = s.useApproval(digested{h.agent, c.Approval})
		receipt.Approval = h.approval
	}
	if c.RebindsSession() {
		h.rebinds = strings.Clone(c.Subject.ComposioSession)
		s.beginRebinding(h.rebinds, h.agent, receipt.Ticket.Tick)
	}
	if h.spent == nil && h.approval == nil && h.rebinds == "" {
		return written
	}
	return synced
}

// Settle implements state.Store. It does not wait for the disk: if its records are lost, a restart only refuses more.
func (s *Store) Settle(receipt state.Receipt, delivery state.Delivery) {
	if h, ok := receipt.Ticket.Hold.(*held); ok {
		s.release(h, delivery)
	}
	if delivery == state.NotSent && receipt.Ticket.Actions > 0 {
		s.takeBack(&receipt)
	}
}

func (s *Store) release(h *held, delivery state.Delivery) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if h.released {
		return
	}
	h.released = true
	key := digested{h.agent, h.write}
	if r := s.writes.rows[key]; r != nil {
		if r.value.settled != nil {
			close(r.value.settled)
		}
		if delivery == state.Lost {
			r.expires = s.now() + duplicateWindow
			s.log().write(key, r.expires)
		} else {
			s.writes.drop(key)
			s.log().write(key, 0)
		}
	}
	if h.rebinds != "" {
		s.endRebinding(h.rebinds, delivery, s.now())
	}
	if !delivery.Refunds() {
		return
	}
	for _, spent := range h.spent {
		s.refund(spent)
	}
	if h.approval != nil {
		s.returnApproval(h.approval, s.now())
	}
}
