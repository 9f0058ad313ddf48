package record_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/caddyserver/certmagic"

	"github.com/firma-composio/caddy-firma/internal/action"
	"github.com/firma-composio/caddy-firma/internal/audit"
	"github.com/firma-composio/caddy-firma/internal/capability"
	"github.com/firma-composio/caddy-firma/internal/exchange"
	"github.com/firma-composio/caddy-firma/internal/policy"
	"github.com/firma-composio/caddy-firma/internal/record"
	"github.com/firma-composio/caddy-firma/internal/vault"
)

func newStage(t testing.TB) *record.Stage {
	log, err := audit.Open(t.Context(), t.TempDir(), &certmagic.FileStorage{Path: t.TempDir()}, audit.Settings{}, nil)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = log.Close() })
	return &record.Stage{Log: log, Selectors: audit.NewSelectors(vault.Secret{}), Refused: func(*audit.Event) {}, Report: func(error) {}}
}

// admitted is a batch that the gate has let through.
func admitted(size int) *exchange.Exchange {
	x := new(exchange.Exchange)
	x.Caller, x.Admission.Send, x.Outcome.Result = &capability.Capability{Agent: "a"}, true, audit.NotSent
	for range size {
		x.Call.Steps = append(x.Call.Steps, action.Step{Action: action.Action{
			Class: action.ExternalSend, Toolkit: "gmail", Resource: "composio://gmail/GMAIL_SEND_EMAIL", User: "user-1", Account: "ca_work",
		}})
		x.Verdicts, x.IDs = append(x.Verdicts, policy.Verdict{Rules: []string{"rule"}}), append(x.IDs, audit.NewID())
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
		"allowed":      {func(*exchange.Exchange) {}, true, "allow  [rule]; allow  [rule]"},
		"one denied":   {func(x *exchange.Exchange) { x.Verdicts[1].Refusal, x.Admission.Send = denied, false }, false, "abort batch_atomicity [rule]; deny policy_denied [rule]"},
		"monitored":    {func(x *exchange.Exchange) { x.Verdicts[0].Refusal = denied }, true, "would_deny monitor_mode: policy_denied [rule]; allow  [rule]"},
		"a fault":      {func(x *exchange.Exchange) { x.Withhold(&action.Refusal{Code: action.Overloaded}) }, false, "deny overloaded []; deny overloaded []"},
		"never judged": {func(x *exchange.Exchange) { x.Verdicts, x.IDs, x.Admission.Send = nil, nil, false }, false, "deny internal_error []; deny internal_error []"},
		"not admitted": {func(x *exchange.Exchange) { x.Admission.Send = false }, false, "deny internal_error []; deny internal_error []"},
		"passed":       {func(x *exchange.Exchange) { x.Call, x.Verdicts = action.Call{Passed: true}, nil }, true, "pass  []"},
		"undecodable": {func(x *exchange.Exchange) {
			x.Call, x.Verdicts, x.Admission.Send = action.Call{Refusal: denied}, nil, false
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
			stage.End(x, stage.Begin(x))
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
	stage.End(x, stage.Begin(x))
	if x.Recorded || x.Admission.Send || x.Refusal().Code != action.AuditUnavailable || raised != string(action.AuditUnavailable) {
		t.Errorf("the exchange is %+v, and %q was raised", x.Facts, raised)
	}
}

func BenchmarkBatchOf50(b *testing.B) {
	stage := newStage(b)
	b.ReportAllocs()
	b.SetParallelism(16)
	b.RunParallel(func(pb *testing.PB) {
		for x := admitted(50); pb.Next(); {
			stage.End(x, stage.Begin(x))
		}
	})
}
