// Package audit is the stage that puts each decision on disk before anything
// is sent, and completes its events afterwards.
package audit

import (
	"sync"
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

// Open is a request whose events await their outcome.
type Open struct {
	entry  *audit.Entry
	events []audit.Event
	// refusal is the request's as it was when the events were written.
	refusal *action.Refusal
}

var opens = sync.Pool{New: func() any { return new(Open) }}

var unavailable = action.Outage(action.AuditUnavailable,
	"the proxy cannot write its audit log, and sends nothing without a record")

// NewOpen returns an Open for Begin to fill. End must follow.
func NewOpen() *Open { return opens.Get().(*Open) }

// Begin syncs the decision to disk, or refuses the request. It does nothing if the decision is there already.
func (s *Stage) Begin(x *exchange.Exchange, open *Open) {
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
	open.events, open.refusal = s.describe(open.events[:0], x), x.Call.Refusal
	decide := s.Log.Decide
	if x.Light {
		decide = s.Log.DecideNow
	}
	var err error
	if open.entry, err = decide(open.events); err != nil {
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
func (s *Stage) End(x *exchange.Exchange, open *Open) {
	if x.Call.Refusal != open.refusal {
		x.Outcome.Refused = x.Call.Refusal.Code
	}
	if open.entry != nil {
		if !x.Dispatched.IsZero() && x.Outcome.Result != audit.NotSent {
			x.Outcome.Duration = time.Since(x.Dispatched)
		}
		open.entry.Finish(x.Outcome)
	}
	for i := range open.events {
		event := &open.events[i]
		if x.Outcome.Refused != "" {
			event.Decision = audit.Deny
			event.Reason = string(x.Outcome.Refused)
			event.Policies = nil
		}
		if event.Decision == audit.Deny {
			s.Refused(event)
		}
	}
	count(open.events)
	describeSpan(x, open.events)
	clear(open.events)
	*open = Open{events: open.events[:0]}
	opens.Put(open)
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
