package audit_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/caddyserver/certmagic"

	"github.com/firma-composio/caddy-firma/internal/audit"
	"github.com/firma-composio/caddy-firma/internal/identity"
	"github.com/firma-composio/caddy-firma/internal/pipeline/action"
	auditstage "github.com/firma-composio/caddy-firma/internal/pipeline/audit"
	"github.com/firma-composio/caddy-firma/internal/pipeline/exchange"
	"github.com/firma-composio/caddy-firma/internal/storage/keystore"
)

func newStage(t testing.TB) *auditstage.Stage {
	log, err := audit.Open(t.Context(), t.TempDir(), &certmagic.FileStorage{Path: t.TempDir()}, audit.Settings{}, nil)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = log.Close() })
	return &auditstage.Stage{Log: log, Selectors: audit.NewSelectors(keystore.Secret{}), Refused: func(*audit.Event) {}, Report: func(error) {}}
}

func run(stage *auditstage.Stage, x *exchange.Exchange) {
	stage.Begin(x)
	stage.End(x)
}

// admitted is a batch that the gate has let through.
func admitted(size int) *exchange.Exchange {
	x := new(exchange.Exchange)
	x.Caller, x.Admission.Send, x.Outcome.Result = &identity.Capability{Agent: "a"}, true, audit.NotSent
	for range size {
		x.Call.Steps = append(x.Call.Steps, action.Step{Action: action.Action{
			Class: action.ExternalSend, Toolkit: "gmail", Resource: "composio://gmail/GMAIL_SEND_EMAIL", User: "user-1", Account: "ca_work",
		}, Decision: action.Decision{Rules: []string{"rule"}}})
		x.IDs = append(x.IDs, audit.NewID())
	}
	return x
}

func TestEventsSayWhatTheClientIsTold(t *testing.T) {
	denied, unsaved := &action.Refusal{Code: action.PolicyDenied}, func() error { return errors.New("disk full") }
	for name, c := range map[string]struct {
		prepare func(*exchange.Exchange)
		sends   bool
		want    string
	}{
		"allowed": {func(*exchange.Exchange) {}, true, "allow  [rule]; allow  [rule]"},
		"one denied": {func(x *exchange.Exchange) {
			x.Call.RefuseStep(&x.Call.Steps[1], denied, "rule")
			x.Admission.Send = false
		}, false, "abort batch_atomicity [rule]; deny policy_denied [rule]"},
		"monitored":    {func(x *exchange.Exchange) { x.Call.RefuseStep(&x.Call.Steps[0], denied, "rule") }, true, "would_deny monitor_mode: policy_denied [rule]; allow  [rule]"},
		"a fault":      {func(x *exchange.Exchange) { x.Refuse(&action.Refusal{Code: action.Overloaded}) }, false, "deny overloaded []; deny overloaded []"},
		"never judged": {func(x *exchange.Exchange) { x.IDs, x.Admission.Send = nil, false }, false, "deny internal_error []; deny internal_error []"},
		"not admitted": {func(x *exchange.Exchange) { x.Admission.Send = false }, false, "deny internal_error []; deny internal_error []"},
		"passed":       {func(x *exchange.Exchange) { x.Call = action.Call{Passed: true} }, true, "pass  []"},
		"undecodable": {func(x *exchange.Exchange) {
			x.Call, x.Admission.Send = action.Call{Refusal: denied}, false
		}, false, "deny policy_denied []"},
		"state unsaved": {func(x *exchange.Exchange) { x.Receipt.Saved = unsaved }, false, "deny state_unavailable []; deny state_unavailable []"},
		"state unsaved, monitored": {
			func(x *exchange.Exchange) { x.Receipt.Saved, x.Admission.Monitored = unsaved, true }, true, "allow  [rule]; allow  [rule]",
		},
	} {
		t.Run(name, func(t *testing.T) {
			stage, x := newStage(t), admitted(2)
			var raised, logged, got []string
			stage.Refused = func(e *audit.Event) { raised = append(raised, e.ID) }
			c.prepare(x)
			run(stage, x)
			if err := stage.Log.Flush(t.Context()); err != nil {
				t.Fatal(err)
			}
			for line, err := range audit.Query(t.Context(), []string{stage.Log.Status().Folder}, audit.Filter{}) {
				if err != nil {
					t.Fatal(err)
				}
				if got = append(got, fmt.Sprint(line.Decision, " ", line.Reason, " ", line.Policies)); line.Decision == audit.Deny {
					logged = append(logged, line.ID)
				}
			}
			if got := strings.Join(got, "; "); got != c.want || x.Admission.Send != c.sends || !slices.Equal(raised, logged) {
				t.Errorf("events are %q, sending is %t, and %v were raised for %v", got, x.Admission.Send, raised, logged)
			}
		})
	}
}

func TestNothingIsAdmittedWithoutTheLog(t *testing.T) {
	stage, x := newStage(t), admitted(1)
	var raised string
	stage.Refused = func(e *audit.Event) { raised = e.Reason }
	_ = stage.Log.Close()
	run(stage, x)
	if x.Recorded || x.Admission.Send || x.Call.Refusal.Code != action.AuditUnavailable || raised != string(action.AuditUnavailable) {
		t.Errorf("the exchange is %+v, and %q was raised", x.Facts, raised)
	}
}

func BenchmarkBatchOf50(b *testing.B) {
	stage := newStage(b)
	b.ReportAllocs()
	b.SetParallelism(16)
	b.RunParallel(func(pb *testing.PB) {
		for x := admitted(50); pb.Next(); x.Recorded = false {
			run(stage, x)
		}
	})
}
