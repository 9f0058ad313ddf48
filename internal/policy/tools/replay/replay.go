// Package replay says what would have become of logged requests had another
// policy been enforced, and says so too where the log cannot tell.
package replay

import (
	"slices"
	"time"

	"github.com/firma-composio/caddy-firma/internal/audit"
	"github.com/firma-composio/caddy-firma/internal/audit/keys"
	"github.com/firma-composio/caddy-firma/internal/pipeline/action"
	"github.com/firma-composio/caddy-firma/internal/pipeline/gate"
	"github.com/firma-composio/caddy-firma/internal/policy"
	"github.com/firma-composio/caddy-firma/internal/policy/analysis"
	"github.com/firma-composio/caddy-firma/internal/state"
	"github.com/firma-composio/caddy-firma/internal/state/embedded"
)

// Options are what a replay judges by.
type Options struct {
	Policy *policy.Set
	// Earlier are policies that may have been in force. Events name theirs by digest.
	Earlier []*policy.Set
	// Selectors, if not nil, made the digests in the events that one of Signers signed.
	Selectors *audit.Selectors
	Signers   keys.Set
}

// Replay takes events in the order of their log.
type Replay struct {
	judge  judge
	tally  tally
	latest request
	// surely and perhaps bound the agents' spending from below and from above.
	surely, perhaps ledger
}

// request is the events that share a request_id.
type request struct {
	id, agent string
	time      time.Time
	// approved says that a person let it go, and free that it cost no limit.
	approved, free bool
	// beyondPolicy says that one of its actions is refused under any policy.
	beyondPolicy bool
	was          Outcome
	steps        []step
}

// step is one action, and what the policy makes of it apart from its siblings.
type step struct {
	resource string
	// monitored says that only monitor mode let it through.
	monitored bool
	// limits and mayLimit are the forecast's, with the counts of this action's user and account.
	limits, mayLimit []action.Limit
	result
}

type result struct {
	outcome      Outcome
	code         action.Code
	rules, needs []string
}

// New starts a replay.
func New(options Options) *Replay {
	r := &Replay{judge: newJudge(options), tally: tally{groups: map[groupKey]*Change{}}}
	now := func() time.Time { return r.latest.time }
	r.surely, r.perhaps = ledger{embedded.InMemory(now)}, ledger{embedded.InMemory(now)}
	return r
}

// Add takes the next event.
func (r *Replay) Add(e *audit.Event) {
	if !IsAction(e) {
		return
	}
	if e.RequestID != r.latest.id || e.BatchIndex == 0 {
		r.settle()
		r.latest = request{
			id: e.RequestID, agent: e.Agent, time: e.Time, approved: e.Approval != nil,
			free: spendsNothing(e), was: Sent, steps: r.latest.steps,
		}
	}
	s := step{resource: e.Resource, monitored: e.Decision == audit.WouldDeny, result: recorded(e)}
	if !s.monitored {
		r.latest.was = worse(r.latest.was, s.outcome)
	}
	if DecidedByPolicy(e) {
		f := r.judge.forecast(e)
		s.limits, s.mayLimit = countsOf(e, f.Limits), countsOf(e, f.MayLimit)
		// What this very policy said of the whole request is better than no answer.
		if f.Decision != analysis.Depends || e.PolicyDigest != r.judge.Policy.Digest() {
			s.result = resultOf(f)
		}
	} else {
		s.outcome, r.latest.beyondPolicy = Refused, true
	}
	r.latest.steps = append(r.latest.steps, s)
}

// countsOf needs no user or account in the clear, since their digests tell them apart as well.
func countsOf(e *audit.Event, limits []action.Limit) (counts []action.Limit) {
	for _, limit := range limits {
		counts = append(counts, limit.For(e.User, e.Account))
	}
	return counts
}

// Report ends the replay.
func (r *Replay) Report() Report {
	r.settle()
	return r.tally.report()
}

// settle decides the latest request as a whole.
func (r *Replay) settle() {
	q := &r.latest
	if q.outcome() != Refused {
		sure, possible := q.spends()
		r.applyLimits(possible, r.perhaps, result{
			outcome: CannotTell, needs: []string{"how much of the limit was spent"},
		})
		r.applyLimits(sure, r.surely, result{outcome: Refused, code: action.LimitExceeded})
		if outcome := q.outcome(); outcome != Refused && !q.free {
			r.perhaps.spend(q.agent, possible)
			if outcome == Sent || outcome == Held && q.approved {
				r.surely.spend(q.agent, sure)
			}
		}
	}
	r.tally.count(q)
	q.steps = q.steps[:0]
}

func (q *request) outcome() Outcome {
	outcome := Sent
	for i := range q.steps {
		outcome = worse(outcome, q.steps[i].outcome)
	}
	return outcome
}

// spends returns the least and the most that the request takes from each limit.
func (q *request) spends() (sure, possible []state.Spend) {
	for i := range q.steps {
		s := &q.steps[i]
		sure = gate.AddSpends(sure, s.limits)
		possible = gate.AddSpends(gate.AddSpends(possible, s.limits), s.mayLimit)
	}
	return sure, possible
}

// applyLimits gives the result to the steps whose limit has no room.
func (r *Replay) applyLimits(spends []state.Spend, spent ledger, over result) {
	q := &r.latest
	for _, spend := range spends {
		if spent.hasRoom(q.agent, spend) {
			continue
		}
		over.rules = []string{spend.Limit.Rule}
		for i := range q.steps {
			s := &q.steps[i]
			counts := slices.Contains(s.limits, spend.Limit) ||
				over.outcome == CannotTell && slices.Contains(s.mayLimit, spend.Limit)
			if counts && worse(s.outcome, over.outcome) != s.outcome {
				s.result = over
			}
		}
	}
}
