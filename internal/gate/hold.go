package gate

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/firma-composio/caddy-firma/internal/action"
	"github.com/firma-composio/caddy-firma/internal/exchange"
	"github.com/firma-composio/caddy-firma/internal/policy"
	"github.com/firma-composio/caddy-firma/internal/state"
)

// seekApproval puts the request to a person and, if one is watching, holds it for their answer.
func (p *passage) seekApproval() {
	x := p.x
	asked, err := p.Desk.Ask(x, p.change.Approval)
	status, gone, deadline := asked.Status, false, x.Started.Add(min(p.Desk.Hold, maxWait))
	if err == nil && status == state.Pending && p.Desk.Watched(x.Context) {
		ctx, cancel := context.WithDeadline(x.Context, deadline)
		x.OpenEnded(true)
		decided, waitErr := p.Store.Await(ctx, asked.ID)
		x.OpenEnded(false)
		cancel()
		if waitErr == nil {
			status = decided.Status
		}
		// A twin used it up, or it expired: ask anew rather than send the user to an id that is dead.
		gone = errors.Is(waitErr, state.ErrNoApproval)
	}

	switch {
	case errors.Is(err, state.ErrTooManyPending):
		p.refuseHeld(action.ApprovalPending, "it needs a person's approval, and this agent already has too many requests waiting",
			"wait until those are decided, then send it again")
	case err != nil:
		p.report(err)
		p.finish(StoreRefusal(err))
	case status == state.Rejected:
		p.refuseHeld(action.ApprovalRejected, "a person rejected it", "do not send it again; ask the user what they want instead")
	case (status == state.Approved || gone) && x.Context.Err() == nil && time.Since(x.Started) < maxWait+time.Second:
		p.reconsider()
	default:
		p.refuseHeld(action.ApprovalPending, "it is waiting for a person's approval", fmt.Sprintf(
			"ask the user to approve it in the console or with `caddy firma approvals approve %s`, then send the same call again", asked.ID))
	}
}

func (p *passage) refuseHeld(code action.Code, why, fix string) {
	for i := range p.x.Verdicts {
		if verdict := &p.x.Verdicts[i]; needsApproval(*verdict) {
			refuseUnapproved(verdict, code, why, fix)
		}
	}
	p.finish(exchange.Misassembled)
}

func refuseUnapproved(verdict *policy.Verdict, code action.Code, why, fix string) {
	verdict.Rules = nil
	var reasons []string
	for _, stepUp := range verdict.StepUps {
		verdict.Rules = append(verdict.Rules, stepUp.Rule)
		reasons = append(reasons, "rule "+stepUp.Rule+": "+stepUp.Why)
	}
	verdict.Refusal = action.Refuse(code, fix, "%s (%s)", why, strings.Join(reasons, "; "))
}
