package gate

import (
	"context"
	"hash/maphash"
	"slices"
	"time"

	"github.com/firma-composio/caddy-firma/internal/pipeline/action"
	"github.com/firma-composio/caddy-firma/internal/state"
)

// resolve turns a conflict into a refusal, or waits it out and has the request start over.
func (a *attempt) resolve(receipt state.Receipt) {
	x := a.x
	if receipt.Conflict != state.Stale {
		x.RaceTurn.End()
	}
	if receipt.Conflict == state.NotApproved {
		x.WriteTurn.End() // its twins must not wait behind a request that is held for a person
	}
	switch receipt.Conflict {
	case state.TokenRevoked:
		x.Refuse(Revoked)
		a.final = true
		if x.Attempts == 0 {
			x.Caller = nil // only a request that began with a valid token gets events of its own
		}
	case state.Stale:
		a.retryStale()
	case state.WriteInFlight:
		switch {
		case a.Monitor:
			a.unguarded = true
		case a.await(receipt.Retry): // only the first request's end tells a retry from a deliberate repeat
			x.Again = true
		default:
			a.refuseDuplicate("the same write is still on its way")
		}
	case state.WriteLost:
		a.refuseDuplicate("the same write went out less than two minutes ago and its response " +
			"never reached this agent, so it may have run")
	case state.LimitReached:
		a.refuseOverLimit(x.Change.Spend[receipt.Exceeded], receipt.RetryAfter)
	default:
		a.seekApproval()
	}
}

// retryStale waits for the request's turn.
// A refusal that no other view would lift needs only a fresh one to be counted.
func (a *attempt) retryStale() {
	x := a.x
	if x.RaceTurn == nil {
		turn := &a.turns[maphash.String(turnSeed, x.Subject.Session)%uint64(len(a.turns))]
		turn.Lock()
		x.RaceTurn = turn.Unlock
	}
	// A pause is judged again, because a fresh view may show that the session is another user's.
	refusal := x.Call.Refusal
	if a.final || refusal != nil && refusal.Code.BlocksMonitor() && refusal.Code != action.Paused {
		x.View = a.Store.View(x.Change.Subject)
		x.Attempts++
	} else {
		x.Again = true
	}
}

func (a *attempt) await(settled <-chan struct{}) bool {
	x := a.x
	ctx, cancel := context.WithDeadline(x.Context, x.Started.Add(maxWait))
	defer cancel()
	if x.WriteTurn == nil {
		x.WriteTurn = a.twins.join(ctx, x.Change.Write)
	}
	select {
	case <-settled:
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}

func (a *attempt) refuseDuplicate(why string) {
	call := &a.x.Call
	refusal := &action.Refusal{
		Code: action.DuplicateSuppressed, Why: why, Fix: "check whether it took effect before sending it again",
	}
	for i := range call.Steps {
		if step := &call.Steps[i]; step.IsWrite() {
			call.RefuseStep(step, refusal)
		}
	}
	a.refuse(refusal)
}

func (a *attempt) refuseOverLimit(spend state.Spend, retryAfter time.Duration) {
	call, limit := &a.x.Call, spend.Limit
	fix := "send fewer actions at once"
	if spend.Actions <= limit.Count {
		fix = "try again in " + (retryAfter + time.Second - 1).Truncate(time.Second).String()
	}
	refusal := action.Refuse(action.LimitExceeded, fix,
		"rule %s allows %d such actions in %s", limit.Rule, limit.Count, limit.Window)
	for i := range call.Steps {
		if step := &call.Steps[i]; slices.Contains(step.Limits, limit) {
			call.RefuseStep(step, refusal, limit.Rule)
		}
	}
	a.refuse(refusal)
}

// refuse ends the attempt with a refusal by the gate, which stands even if no step took it.
func (a *attempt) refuse(refusal *action.Refusal) {
	a.final = true
	if a.x.Call.Refusal == nil {
		a.x.Refuse(refusal)
	}
}
