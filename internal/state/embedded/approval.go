package embedded

import (
	"context"
	"slices"
	"time"

	"github.com/firma-composio/caddy-firma/internal/state"
)

// Ask implements state.Approvals.
func (s *Store) Ask(_ context.Context, request state.Approval, maxPending int) (state.Approval, bool, error) {
	lifetime, err := request.Lifetime()
	if err != nil {
		return state.Approval{}, false, err
	}
	s.mu.Lock()
	approval, isNew, err := s.ask(request, lifetime, maxPending)
	s.mu.Unlock()
	if isNew {
		_ = s.journal.Write() // if this is lost, the agent asks again
	}
	return approval, isNew, err
}

func (s *Store) ask(request state.Approval, lifetime time.Duration, maxPending int) (state.Approval, bool, error) {
	now := s.now()
	s.approvals.sweepSoon(now)
	r := s.approvals.live(digested{request.Agent, request.Digest}, now)
	switch {
	case r != nil && (r.value.Status != state.Pending || len(r.value.Details) > 0):
		return r.value, false, nil
	case r == nil && s.asked.pending.owned[request.Agent] >= maxPending:
		return state.Approval{}, false, state.ErrTooManyPending
	case !s.asked.details.fits(request.Agent, len(request.Details)):
		return state.Approval{}, false, state.Full("details of approvals")
	case r != nil: // a restart dropped its details
		r.value.Details = slices.Clone(request.Details)
		s.asked.details.charge(r.owner, len(r.value.Details))
		return r.value, false, nil
	}
	if err := s.approvals.room(request.Agent, 1, now); err != nil {
		return state.Approval{}, false, err
	}
	asked := time.UnixMicro(now)
	filed := state.Approval{
		ID: request.ID, Agent: request.Agent, Digest: request.Digest, Details: slices.Clone(request.Details),
		Resources: slices.Clone(request.Resources), Reasons: slices.Clone(request.Reasons),
		Status: state.Pending, Asked: asked, Expires: asked.Add(lifetime),
	}
	s.putApproval(filed)
	return filed, true, nil
}

func (s *Store) putApproval(a state.Approval) {
	r := s.approvals.add(digested{a.Agent, a.Digest}, a.Agent, a.Expires.UnixMicro())
	r.value = a
	s.asked.add(r)
	s.log().approval(r)
}

func (s *Store) useApproval(key digested) *state.Approval {
	r := s.approvals.rows[key]
	r.expires = 0
	s.log().approval(r)
	defer s.approvals.drop(key)
	return new(r.value)
}

// returnApproval undoes useApproval, unless the same request has been put to a person again.
func (s *Store) returnApproval(a *state.Approval, now int64) {
	if s.approvals.live(digested{a.Agent, a.Digest}, now) == nil {
		s.putApproval(*a)
	}
}

func (s *Store) approval(id string, now int64) (state.Approval, error) {
	if r := s.asked.byID[id].row; r != nil && r.expires > now {
		return r.value, nil
	}
	return state.Approval{}, state.ErrNoApproval
}

// Await implements state.Approvals.
func (s *Store) Await(ctx context.Context, id string) (state.Approval, error) {
	for {
		s.mu.Lock()
		now, decided := s.now(), s.asked.byID[id].dropped
		approval, err := s.approval(id, now)
		s.mu.Unlock()
		if err != nil || approval.Status != state.Pending {
			return approval, err
		}
		select {
		case <-decided:
		case <-time.After(approval.Expires.Sub(time.UnixMicro(now))):
		case <-s.stop:
			return state.Approval{}, context.Canceled
		case <-ctx.Done():
			return state.Approval{}, ctx.Err()
		}
	}
}

// Decide implements state.Approvals.
func (s *Store) Decide(
	_ context.Context, id string, status state.Status, by string, lasts time.Duration,
) (state.Approval, error) {
	if err := status.CheckDecision(); err != nil {
		return state.Approval{}, err
	}
	var a state.Approval
	err := s.save(func(now int64) (err error) {
		if a, err = s.approval(id, now); err != nil || a.Status != state.Pending {
			return state.ErrNoApproval
		}
		if err := s.journal.Err(); err != nil {
			return err
		}
		a.Status, a.By = status, by
		a.Decided, a.Details = time.UnixMicro(now), nil
		a.Expires = a.Decided.Add(lasts)
		s.putApproval(a)
		return nil
	})
	if err != nil {
		return state.Approval{}, err
	}
	return a, nil
}

// Pending implements state.Approvals.
func (s *Store) Pending(context.Context) ([]state.Approval, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.approvals.sweep(s.now())
	var pending []state.Approval
	for _, r := range s.approvals.rows {
		if r.value.Status == state.Pending {
			pending = append(pending, r.value)
		}
	}
	slices.SortFunc(pending, func(a, b state.Approval) int { return a.Asked.Compare(b.Asked) })
	return pending, nil
}

// Detailed implements state.Approvals.
func (s *Store) Detailed(_ context.Context, ids ...string) (found []state.Approval, _ error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, id := range ids {
		if approval, _ := s.approval(id, s.now()); approval.Status == state.Pending {
			found = append(found, approval)
		}
	}
	return found, nil
}
