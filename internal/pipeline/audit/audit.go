// Package audit is the stage that puts each decision on disk before anything
// is sent, and completes its events afterwards.
package audit

import (
	"time"

	"github.com/firma-composio/caddy-firma/internal/audit"
	"github.com/firma-composio/caddy-firma/internal/pipeline/action"
	"github.com/firma-composio/caddy-firma/internal/pipeline/exchange"
	"github.com/firma-composio/caddy-firma/internal/telemetry/metrics"
)

// Stage is safe for concurrent use.
type Stage struct {
	Log       *audit.Log
	Selectors *audit.Selectors
	// Refused is told of each refused action.
	Refused func(*audit.Event)
	// Report is told why the state could not be saved.
	Report func(error)
}

var unavailable = action.Outage(action.AuditUnavailable,
	"the proxy cannot write its audit log, and sends nothing without a record")

// Begin syncs the decision to disk, or refuses the request. End must follow.
// It does nothing if the decision is there already.
func (s *Stage) Begin(x *exchange.Exchange) {
	if x.Recorded {
		return
	}
	if !x.Admission.Send && x.Call.Refusal == nil {
		x.Refuse(exchange.Misassembled)
	}
	if x.Caller == nil {
		// Anyone can be such a caller, so they are counted, not listed.
		code := x.Call.Refusal.Code
		s.Log.Count(code)
		metrics.Decided("", audit.Deny, string(code), 1)
		return
	}
	metrics.Deciding(time.Since(x.Started))
	x.PaceRefusal()
	x.Events, x.EventsRefusal = s.describe(x.Events[:0], x), x.Call.Refusal
	var err error
	if x.Entry, err = s.Log.Decide(x.Events, x.Light); err != nil {
		x.Refuse(unavailable)
		return
	}
	x.Recorded = true
	if saved := x.Receipt.Saved; saved != nil {
		if err := saved(); err != nil {
			s.Report(err)
			if x.Admission.Send && !x.Admission.Monitored {
				x.Refuse(exchange.StoreRefusal(err))
			}
		}
	}
}

// End gives the events their outcome.
func (s *Stage) End(x *exchange.Exchange) {
	if x.Call.Refusal != x.EventsRefusal {
		x.Outcome.Refused = x.Call.Refusal.Code
	}
	if x.Entry != nil {
		if !x.Dispatched.IsZero() && x.Outcome.Result != audit.NotSent {
			x.Outcome.Duration = time.Since(x.Dispatched)
		}
		x.Entry.Finish(x.Outcome)
	}
	for i := range x.Events {
		event := &x.Events[i]
		if x.Outcome.Refused != "" {
			event.Decision = audit.Deny
			event.Reason = string(x.Outcome.Refused)
			event.Policies = nil
		}
		if event.Decision == audit.Deny {
			s.Refused(event)
		}
	}
	count(x.Events)
	describeSpan(x, x.Events)
}

// count looks a counter up once for each run of siblings that were decided alike.
func count(events []audit.Event) {
	for len(events) > 0 {
		first, run := &events[0], 1
		for run < len(events) && events[run].Class == first.Class && events[run].Decision == first.Decision &&
			events[run].Reason == first.Reason {
			run++
		}
		metrics.Decided(first.Class, first.Decision, first.Reason, run)
		events = events[run:]
	}
}
