// Package gate is the stage that decides a request as a whole: all of its
// actions are sent, in one dispatch, or none is.
package gate

import (
	"context"
	"errors"
	"hash/maphash"
	"slices"
	"sync"
	"time"

	"github.com/firma-composio/caddy-firma/internal/approval"
	"github.com/firma-composio/caddy-firma/internal/identity"
	"github.com/firma-composio/caddy-firma/internal/pipeline/action"
	"github.com/firma-composio/caddy-firma/internal/pipeline/exchange"
	"github.com/firma-composio/caddy-firma/internal/state"
)

// Stage is safe for concurrent use.
type Stage struct {
	// Monitor sends what would be refused, and only records the refusal.
	Monitor   bool
	Store     state.Store
	Approvals *approval.Service
	// Report is told why the store failed.
	Report func(error)

	// Requests whose view went stale take turns, so that each retry is likely the last.
	turns [64]sync.Mutex
	twins twins
}

// maxAttempts ends a request that keeps losing races with other replicas.
const maxAttempts = 200

// maxWait is how long a request may be held in all. Clients give up, and resend, at a minute.
const maxWait = 45 * time.Second

var turnSeed = maphash.MakeSeed()

// attempt is one try at admitting a request.
type attempt struct {
	*Stage
	x *exchange.Exchange
	// final is set once the gate itself has refused: what remains is to count the denial.
	final bool
	// unguarded lets monitor mode send a write beside its twin, which enforcement would only delay.
	unguarded bool
	// standing is the standing approval that covers the request, if one does.
	standing *state.Approval
}

// Admit decides the request, or sets x.Again if it must be judged anew. If it admits the request, Settle must follow.
func (s *Stage) Admit(x *exchange.Exchange) {
	a := attempt{Stage: s, x: x}
	defer func() {
		if !x.Again {
			x.RaceTurn.End()
			x.WriteTurn.End()
		}
	}()
	if !x.Judged && x.Call.Refusal == nil {
		x.Refuse(exchange.Misassembled)
	}
	if s.Monitor && x.Call.MayBePaused {
		x.Refuse(exchange.MayBePaused)
	}
	a.checkContinuation()

	// A conflict that ends in a refusal takes a second commit, which counts it.
	for x.Caller != nil && !x.Again {
		sends := a.plan()
		receipt, err := s.Store.Commit(x.Context, &x.Change)
		if receipt.Conflict == state.Stale && x.Attempts >= maxAttempts {
			err = errContended
		}
		switch {
		case err != nil:
			a.storeFailed(err)
		case receipt.Conflict != state.NoConflict:
			a.resolve(receipt)
			continue
		case sends:
			x.Receipt, x.Committed = receipt, true // first, so that no panic leaves it unsettled
			x.Admission = a.admission()
			a.noteApproval()
		default:
			x.Receipt.Parent = receipt.Parent
		}
		return
	}
}

// Settle tells the store what became of an admitted request.
func (s *Stage) Settle(x *exchange.Exchange) {
	if x.Committed {
		s.Store.Settle(x.Receipt, x.Delivery)
	}
	if x.ApprovalID != "" {
		s.recordEnd(x)
	}
}

var errContended = errors.New("the session's state keeps changing under this request")

// plan sets the change that the decisions call for, and reports whether the request would be sent.
func (a *attempt) plan() (sends bool) {
	x, call := a.x, &a.x.Call
	x.NameEvents()
	sends = a.lets(call.Refusal)

	c := &x.Change
	*c = state.Change{
		Subject: x.Subject, Basis: x.View.Version, Dispatched: c.Dispatched[:0], Rebinds: sends && call.Rebinds,
	}
	if !a.final {
		c.TokenID = x.Caller.TokenID
	} else if !sends {
		// The refusal stands whatever the state does, so only a rule that counts it needs a shared store to know.
		c.Subject.ReadsSeen, c.Subject.ReadsComposioSession = false, false
	}
	for i := range call.Steps {
		step := &call.Steps[i]
		if call.Via != action.ViaHost && step.Refusal != nil {
			c.Denials++
		}
		if sends && step.IsComposio() {
			c.Dispatched = append(c.Dispatched, state.Step{
				ID: x.IDs[i], Resource: step.Resource, Class: step.Class, Also: step.Also,
			})
		}
	}
	if call.Via != action.ViaHost && call.Refusal != nil && len(call.Steps) == 0 {
		c.Denials++
		// Whatever an undecodable request does to its session, it is no longer known.
		c.Rebinds = sends && call.Session != "" && x.IsWrite()
	}
	if call.Refusal == nil {
		a.planAllowed()
	} else if call.Refusal.Code == action.Paused {
		c.Denials = 0 // or a rule on deny_count would go on refusing after the pause
	}
	return sends
}

// lets reports whether a request with this refusal, or with none, is sent.
func (s *Stage) lets(refusal *action.Refusal) bool {
	return refusal == nil || s.Monitor && !refusal.Code.BlocksMonitor()
}

func (a *attempt) planAllowed() {
	x, c := a.x, &a.x.Change
	needsApproval := false
	for i := range x.Call.Steps {
		c.Spend = AddSpends(c.Spend, x.Call.Steps[i].Limits)
		needsApproval = needsApproval || x.Call.Steps[i].NeedsApproval()
	}
	if needsApproval && !a.Monitor && a.standing == nil {
		sameApproval.digest(&c.Approval, x)
	}
	// A second session is harmless, so a creation may be repeated at will.
	guarded := x.Call.Via != action.ViaHost && x.Call.Response != action.ResponseNewSession && !a.unguarded
	if guarded && x.IsWrite() {
		sameWrite.digest(&c.Write, x)
	}
	if needsApproval && !a.Monitor || c.Write != (state.Digest{}) {
		// The digests hold the session's user and account, on which replicas must agree.
		c.Subject.ReadsComposioSession = x.Call.Session != ""
	}
}

// AddSpends counts one more action of a request against each of its limits.
func AddSpends(spends []state.Spend, limits []action.Limit) []state.Spend {
	for _, limit := range limits {
		at := slices.IndexFunc(spends, func(s state.Spend) bool { return s.Limit.Key == limit.Key })
		if at < 0 {
			at, spends = len(spends), append(spends, state.Spend{Limit: limit})
		}
		spends[at].Actions++
	}
	return spends
}

// admission is the decision on a request that is sent.
func (a *attempt) admission() exchange.Admission {
	if !a.Monitor {
		return exchange.Admission{Send: true, WithKey: true}
	}
	call := &a.x.Call
	withKey := call.Passed ||
		slices.ContainsFunc(call.Steps, func(step action.Step) bool { return step.Refusal == nil })
	refuseUnapproved(call, action.ApprovalPending, "it needs a person's approval", "")
	return exchange.Admission{Send: true, WithKey: withKey, Monitored: true}
}

// storeFailed refuses what depends on the store. A request that was refused anyway keeps its own reason.
func (a *attempt) storeFailed(err error) {
	x := a.x
	a.report(err)
	monitored := a.Monitor && a.lets(x.Call.Refusal)
	// Not even monitor mode lets in a token that may be revoked, or lets a session change behind the store's back.
	blocks := x.Change.TokenID != "" || x.Change.RebindsSession()
	if x.Call.Refusal == nil || monitored && blocks {
		x.Refuse(exchange.StoreRefusal(err))
	}
	if monitored && !blocks {
		x.Admission = a.admission()
	}
}

// report leaves out what a client caused by hanging up.
func (a *attempt) report(err error) {
	if !errors.Is(err, context.Canceled) {
		a.Report(err)
	}
}

// Revoked is the refusal for a revoked token.
var Revoked = identity.Unauthenticated("the token has been revoked")
