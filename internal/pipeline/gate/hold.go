package gate

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"time"

	"github.com/firma-composio/caddy-firma/internal/pipeline/action"
	"github.com/firma-composio/caddy-firma/internal/pipeline/exchange"
	"github.com/firma-composio/caddy-firma/internal/state"
)

// seekApproval puts the request to a person and, if one is watching, holds it for their answer.
func (a *attempt) seekApproval() {
	x := a.x
	var asked state.Approval
	var err error
	if a.standing, err = a.Approvals.Covering(x, x.Change.Approval); a.standing != nil {
		return
	} else if err == nil {
		asked, err = a.Approvals.Ask(x, x.Change.Approval)
	}
	if err == nil {
		x.ApprovalID = asked.ID
	}
	status, gone := asked.Status, false
	if err == nil && status == state.Pending && a.Approvals.Watched(x.Context) {
		ctx, cancel := context.WithDeadline(x.Context, x.Started.Add(min(a.Approvals.Hold, maxWait)))
		x.OpenEnded(true)
		stopShowing := a.Approvals.ShowWaiting(asked)
		heldSince := time.Now()
		decided, waitErr := a.Store.Await(ctx, asked.ID)
		x.Held += time.Since(heldSince)
		stopShowing(decided.Status == state.Approved)
		x.OpenEnded(false)
		cancel()
		if waitErr == nil {
			asked, status = decided, decided.Status
		}
		// A twin used it up, or it expired: ask anew rather than send the user to an id that is dead.
		gone = errors.Is(waitErr, state.ErrNoApproval)
	}

	switch {
	case errors.Is(context.Cause(x.Context), exchange.ErrPaused):
		a.refuse(exchange.Paused)
	case errors.Is(err, state.ErrTooManyPending):
		a.refuseHeld(action.TooManyPending,
			"it needs a person's approval, and was not put to anyone, as this agent has too many requests waiting",
			"wait until those are decided, then send it again")
	case err != nil:
		a.report(err)
		a.refuse(exchange.StoreRefusal(err))
	case status == state.Rejected:
		a.refuseRejected(asked)
	case (status == state.Approved || gone) && x.Context.Err() == nil && time.Since(x.Started) < maxWait+time.Second:
		x.Again = true
	default:
		fix := strings.ReplaceAll(cmp.Or(a.Approvals.WayForward, defaultWayForward), "{id}", asked.ID)
		a.refuseHeld(action.ApprovalPending, "it is waiting for a person's approval", fix)
	}
}

const defaultWayForward = "ask the user to approve it in the console or with `caddy firma approvals approve {id}`, " +
	"then send the same call again"

func (a *attempt) refuseRejected(rejected state.Approval) {
	why, fix := "a person rejected it", "do not send it again; ask the user what they want instead"
	if note := a.Approvals.Note(a.x.Context, rejected); note != "" {
		why, fix = why+` with the note "`+note+`"`, "do not send it again as it is; follow the note"
	}
	a.refuseHeld(action.ApprovalRejected, why, fix)
}

// noteApproval follows an admission. The log learns of a standing approval, and approvers of any other's call.
func (a *attempt) noteApproval() {
	x := a.x
	if a.standing != nil {
		x.Receipt.Approval, x.ApprovalID = a.standing, ""
	} else if x.Receipt.Approval != nil {
		x.ApprovalID = x.Receipt.Approval.ID
		if err := a.Approvals.RecordSending(x); err != nil {
			a.report(err)
		}
	}
}

// recordEnd tells approvers what became of a call that they approved.
func (s *Stage) recordEnd(x *exchange.Exchange) {
	refusal := x.Call.Refusal
	unapproved := refusal != nil && (refusal.Code == action.ApprovalPending || refusal.Code == action.ApprovalRejected)
	if x.Again || unapproved || x.Caller == nil {
		return
	}
	if err := s.Approvals.RecordEnd(x); err != nil {
		s.Report(err)
	}
}

func (a *attempt) refuseHeld(code action.Code, why, fix string) {
	refuseUnapproved(&a.x.Call, code, why, fix)
	a.refuse(exchange.Misassembled)
}

// refuseUnapproved refuses the steps that lack only a person's approval.
func refuseUnapproved(call *action.Call, code action.Code, why, fix string) {
	for i := range call.Steps {
		step := &call.Steps[i]
		if step.Refusal != nil || !step.NeedsApproval() {
			continue
		}
		var rules, reasons []string
		for _, stepUp := range step.StepUps {
			rules = append(rules, stepUp.Rule)
			reasons = append(reasons, "rule "+stepUp.Rule+": "+stepUp.Why)
		}
		call.RefuseStep(step, action.Refuse(code, fix, "%s (%s)", why, strings.Join(reasons, "; ")), rules...)
	}
}
