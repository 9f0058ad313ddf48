package audit

import (
	"errors"

	"github.com/firma-composio/caddy-firma/internal/state"
)

// The kinds of event that record an operator's act. Each such event has a By.
const (
	KindApprove Kind = "approve"
	KindReject  Kind = "reject"
	KindIssue   Kind = "issue"
	KindRevoke  Kind = "revoke"
	KindReset   Kind = "reset"
	KindPause   Kind = "pause"
	KindResume  Kind = "resume"
	KindConfig  Kind = "config"
	// KindAccept says that an operator has looked into the lost journal that the event at Through reports.
	KindAccept Kind = "accept"
)

// Kinds lists every kind.
var Kinds = []Kind{
	KindApprove, KindReject, KindIssue, KindRevoke, KindReset, KindPause, KindResume, KindConfig, KindAccept,
	KindCount, KindRepair, KindLost, KindRetire,
}

// IsAct reports whether the event records an operator's act.
func (e *Event) IsAct() bool { return e.By != "" }

// UnrecordedError is returned for an act that was not carried out because the log cannot be written.
type UnrecordedError struct{ Cause error }

func (e UnrecordedError) Error() string {
	return "nothing was changed, because the audit log cannot be written: " + e.Cause.Error()
}

func (e UnrecordedError) Unwrap() error { return e.Cause }

// Acts gives each act of an operator one event. The event is on disk before the act is carried out, and
// its outcome is Done or Failed, or Unknown if the process dies in between. A nil Acts records nothing.
//
// The caller sets Kind, By and whatever names the act's object. It gives User in clear.
type Acts struct {
	Log       *Log
	Selectors *Selectors
}

// Loosen records and carries out an act that may let more through. It refuses the act if the log cannot be written.
func (a *Acts) Loosen(e Event, act func() error) error { return a.record(e, act, true) }

// Tighten records and carries out an act that only stops things. If the log cannot be written,
// the act goes ahead, and its event waits in memory until the log has healed.
func (a *Acts) Tighten(e Event, act func() error) error { return a.record(e, act, false) }

func (a *Acts) record(e Event, act func() error, needsLog bool) error {
	if a == nil {
		return act()
	}
	e.User = a.Selectors.Logged(User, e.User)
	events := []Event{e}
	r := newRecord(events)
	unwritten := a.Log.commit(r, true)
	if unwritten != nil && needsLog {
		return UnrecordedError{unwritten}
	}

	outcome := Outcome{Result: Unknown} // stands if the act panics
	defer func() {
		if unwritten == nil {
			(&Entry{log: a.Log, record: r}).Finish(outcome)
			return
		}
		late := newRecord(events) // with the same id, in case the failed write did reach the journal
		late.outcome = outcome
		a.Log.enqueue(late)
	}()
	err := act()
	outcome.Result = Done
	if err != nil && !errors.Is(err, state.ErrUnsaved) {
		outcome.Result = Failed
	}
	return err
}
