package shared

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/firma-composio/caddy-firma/internal/state"
)

// pollEvery is how often a held request asks whether a person has decided.
const pollEvery = 100 * time.Millisecond

// about is the part of an approval that the script stores without reading.
type about struct {
	Digest    state.Digest `json:"digest"`
	Resources []string     `json:"resources,omitempty"`
	Reasons   []string     `json:"reasons,omitempty"`
}

type shownApproval struct {
	ID      string       `json:"id"`
	Agent   string       `json:"agent"`
	About   string       `json:"about"`
	Status  state.Status `json:"status"`
	By      string       `json:"by"`
	Asked   int64        `json:"asked,string"`
	Decided int64        `json:"decided,string"`
	Expires int64        `json:"expires,string"`
}

func (shown *shownApproval) approval() (state.Approval, error) {
	var what about
	if err := json.Unmarshal([]byte(shown.About), &what); err != nil {
		return state.Approval{}, err
	}
	a := state.Approval{
		ID: shown.ID, Agent: shown.Agent, Digest: what.Digest, Resources: what.Resources, Reasons: what.Reasons,
		Status: shown.Status, By: shown.By, Asked: time.UnixMicro(shown.Asked), Expires: time.UnixMicro(shown.Expires),
	}
	if shown.Decided != 0 {
		a.Decided = time.UnixMicro(shown.Decided)
	}
	return a, nil
}

// approval returns the one approval of a reply.
func (r *reply) approval() (state.Approval, error) {
	if len(r.Approvals) == 0 {
		return state.Approval{}, state.ErrNoApproval
	}
	return r.Approvals[0].approval()
}

func (s *Store) callForApproval(ctx context.Context, op string, args any) (state.Approval, error) {
	r, err := s.call(ctx, op, args)
	if err != nil {
		return state.Approval{}, err
	}
	return r.approval()
}

type ask struct {
	ID         string `json:"id"`
	Agent      string `json:"agent"`
	Digest     string `json:"digest"`
	About      string `json:"about"`
	Lasts      int64  `json:"lasts"`
	MaxPending int    `json:"maxPending"`
}

// Ask implements state.Approvals.
func (s *Store) Ask(ctx context.Context, asked state.Approval, maxPending int) (state.Approval, bool, error) {
	lifetime, err := asked.Lifetime()
	if err != nil {
		return state.Approval{}, false, err
	}
	what, err := json.Marshal(about{asked.Digest, asked.Resources, asked.Reasons})
	if err != nil {
		return state.Approval{}, false, err
	}
	args := ask{asked.ID, asked.Agent, digestText(asked.Digest), string(what), micros(lifetime), maxPending}
	r, err := s.exchange(ctx, request{Op: "ask", Args: args, details: asked.Details})
	if err != nil {
		return state.Approval{}, false, err
	}
	approval, err := r.approval()
	if approval.Status == state.Pending {
		approval.Details = asked.Details
	}
	return approval, r.IsNew, err
}

// Await implements state.Approvals.
func (s *Store) Await(ctx context.Context, id string) (state.Approval, error) {
	for {
		// Without the deadline, so that running out of time is never reported as the server's failure.
		approval, err := s.callForApproval(context.WithoutCancel(ctx), "approval", id)
		if err != nil || approval.Status != state.Pending {
			return approval, err
		}
		if !s.held.pause(ctx, approval.Agent) {
			return state.Approval{}, ctx.Err()
		}
	}
}

// heldRequests spaces out the polls of an agent's held requests, so that they do not crowd out other agents.
type heldRequests struct {
	mu      sync.Mutex
	byAgent map[string]int
}

func (h *heldRequests) pause(ctx context.Context, agent string) bool {
	defer h.add(agent, -1)
	return pause(ctx, max(pollEvery, pollEvery*time.Duration(h.add(agent, 1))/100))
}

func (h *heldRequests) add(agent string, n int) int {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.byAgent[agent] += n; h.byAgent[agent] == 0 {
		delete(h.byAgent, agent)
	}
	return h.byAgent[agent]
}

// Decide implements state.Approvals.
func (s *Store) Decide(
	ctx context.Context, id string, status state.Status, by string, lasts time.Duration,
) (state.Approval, error) {
	if err := status.CheckDecision(); err != nil {
		return state.Approval{}, err
	}
	return s.callForApproval(ctx, "decide", struct {
		ID     string       `json:"id"`
		Status state.Status `json:"status"`
		By     string       `json:"by"`
		Lasts  int64        `json:"lasts"`
	}{id, status, by, micros(lasts)})
}

// Pending implements state.Approvals.
func (s *Store) Pending(ctx context.Context) ([]state.Approval, error) {
	pending, err := s.pending(ctx, nil)
	slices.SortFunc(pending, func(a, b state.Approval) int { return a.Asked.Compare(b.Asked) })
	return pending, err
}

// pending returns those of the approvals that are pending, or all that are if ids is empty.
func (s *Store) pending(ctx context.Context, ids []string) ([]state.Approval, error) {
	r, err := s.call(ctx, "pending", ids)
	if err != nil || len(r.Approvals) == 0 {
		return nil, err
	}
	pending := make([]state.Approval, len(r.Approvals))
	for i, shown := range r.Approvals {
		if pending[i], err = shown.approval(); err != nil {
			return nil, err
		}
	}
	return pending, nil
}

// Detailed implements state.Approvals.
func (s *Store) Detailed(ctx context.Context, ids ...string) ([]state.Approval, error) {
	if len(ids) == 0 {
		return nil, nil
	}
	pending, err := s.pending(ctx, ids)
	if len(pending) == 0 {
		return nil, err
	}
	keys := make([]string, len(pending))
	for i := range pending {
		keys[i] = s.keys[0] + "details:of:" + pending[i].ID
	}
	details, err := s.client.MGet(ctx, keys...).Result()
	if err != nil {
		return nil, s.explain(err)
	}
	for i, value := range details {
		if sealed, ok := value.(string); ok {
			pending[i].Details = []byte(sealed)
		}
	}
	return pending, nil
}
