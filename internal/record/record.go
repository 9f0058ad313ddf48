// Package record is the stage that puts each decision on disk before anything
// is sent, and completes its events afterwards.
package record

import (
	"sync"
	"time"

	"github.com/firma-composio/caddy-firma/internal/action"
	"github.com/firma-composio/caddy-firma/internal/audit"
	"github.com/firma-composio/caddy-firma/internal/exchange"
	"github.com/firma-composio/caddy-firma/internal/gate"
	"github.com/firma-composio/caddy-firma/internal/metrics"
)

// MonitorPrefix begins the reason of what monitor mode let through.
const MonitorPrefix = "monitor_mode: "

// Stage is safe for concurrent use.
type Stage struct {
	Log       *audit.Log
	Selectors *audit.Selectors
	// Clear writes accounts and users as they are, rather than as digests.
	Clear bool
	// Refused is told of each refused action.
	Refused func(*audit.Event)
	// Report is told why the state could not be saved.
	Report func(error)
}

// Open is a request whose events await their outcome.
type Open struct {
	entry  *audit.Entry
	events []audit.Event
}

var opens = sync.Pool{New: func() any { return new(Open) }}

var unavailable = &action.Refusal{
	Code: action.AuditUnavailable, Why: "the proxy cannot write its audit log, and sends nothing without a record",
	Fix: "try again later, and tell the operator",
}

// Begin syncs the decision to disk, or withholds the request. End must follow.
func (s *Stage) Begin(x *exchange.Exchange) *Open {
	open := opens.Get().(*Open)
	if x.Caller == nil {
		// Anyone can be such a caller, so they are counted, not listed.
		code := x.Refusal().Code
		s.Log.Count(code)
		metrics.Decided("", audit.Deny, string(code))
		return open
	}
	metrics.Deciding(time.Since(x.Started))
	open.events = s.describe(open.events, x)
	var err error
	if open.entry, err = s.Log.Decide(open.events); err != nil {
		x.Withhold(unavailable)
		metrics.Decided("", audit.Deny, string(unavailable.Code))
		return open
	}
	x.Recorded = true
	if saved := x.Receipt.Saved; saved != nil {
		if err := saved(); err != nil {
			s.Report(err)
			if !x.Admission.Monitored {
				x.Overrule(gate.StoreRefusal(err))
			}
		}
	}
	return open
}

// End gives the events their outcome.
func (s *Stage) End(x *exchange.Exchange, open *Open) {
	if open.entry != nil {
		if !x.Dispatched.IsZero() {
			x.Outcome.Duration = time.Since(x.Dispatched)
		}
		open.entry.Finish(x.Outcome)
		for i := range open.events {
			event := &open.events[i]
			if x.Outcome.Refused != "" {
				event.Decision, event.Reason = audit.Deny, string(x.Outcome.Refused)
			}
			metrics.Decided(event.Class, event.Decision, event.Reason)
			if event.Decision == audit.Deny {
				s.Refused(event)
			}
		}
	}
	clear(open.events)
	*open = Open{events: open.events[:0]}
	opens.Put(open)
}

func (s *Stage) describe(events []audit.Event, x *exchange.Exchange) []audit.Event {
	if len(x.IDs) == 0 { // the gate never ran
		x.IDs = append(x.IDs, audit.NewID())
	}
	base := audit.Event{
		ID: x.IDs[0], RequestID: x.IDs[0], Time: time.Now(), Agent: x.Caller.Agent, Resource: x.Call.Route, BatchSize: 1,
		PolicyDigest: x.PolicyDigest, CatalogDigest: x.CatalogDigest, Parent: x.Receipt.Parent,
		Session: s.Selectors.Digest(audit.Session, x.Call.Session),
	}
	if len(x.Call.Steps) == 0 {
		base.Decision, base.Reason = decide(x, x.Refusal(), audit.Pass)
		return append(events, base)
	}
	if approval := x.Receipt.Approval; approval != nil {
		base.Approval = &audit.Approval{By: approval.By, At: approval.Decided}
	}
	for i := range x.Call.Steps {
		step := &x.Call.Steps[i]
		events = append(events, base)
		event := &events[i]
		event.Class, event.Also, event.Resource, event.BatchIndex, event.BatchSize = step.Class, step.Also, step.Resource, i, len(x.Call.Steps)
		event.User, event.Account = s.selector(audit.User, step.User), s.selector(audit.Account, step.Account)
		refusal := x.Fault
		if i < len(x.Verdicts) && refusal == nil {
			refusal, event.Policies = x.Verdicts[i].Refusal, x.Verdicts[i].Rules
		}
		event.Decision, event.Reason = decide(x, refusal, audit.Allow)
		if event.ID = ""; i < len(x.IDs) {
			event.ID = x.IDs[i]
		}
		if x.Admission.Send && step.IsComposio() {
			base.Parent = event.ID
		}
	}
	return events
}

func decide(x *exchange.Exchange, refusal *action.Refusal, ifSent audit.Decision) (audit.Decision, string) {
	switch {
	case refusal == nil && x.Admission.Send:
		return ifSent, ""
	case refusal == nil:
		return audit.Abort, string(action.BatchAtomicity)
	case x.Admission.Send:
		return audit.WouldDeny, MonitorPrefix + string(refusal.Code)
	default:
		return audit.Deny, string(refusal.Code)
	}
}

func (s *Stage) selector(kind audit.SelectorKind, value string) string {
	if s.Clear {
		return s.Selectors.Clear(kind, value)
	}
	return s.Selectors.Digest(kind, value)
}
