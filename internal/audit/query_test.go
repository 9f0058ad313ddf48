package audit_test

import (
	"context"
	"errors"
	"iter"
	"slices"
	"testing"
	"time"

	"github.com/firma-composio/caddy-firma/internal/audit"
	"github.com/firma-composio/caddy-firma/internal/audit/audittest"
	"github.com/firma-composio/caddy-firma/internal/pipeline/action"
)

func TestFilters(t *testing.T) {
	r := newRig(t).open().batches(4)
	r.decide([]audit.Event{fullEvent()}).Finish(audit.Outcome{Result: audit.Failed})
	r.must(r.log.Close())
	at := fullEvent().Time
	for _, c := range []struct {
		filter audit.Filter
		want   []uint64
	}{
		{audit.Filter{Agents: []string{"zoë"}}, []uint64{5}},
		{audit.Filter{Agents: []string{"istant"}}, nil},
		{audit.Filter{Tools: []string{"GMAIL_SEND_EMAIL", "composio://slack/SLACK_SEND_MESSAGE"}}, []uint64{3, 4}},
		{audit.Filter{Classes: []action.Class{action.ExternalSend}}, []uint64{3, 4, 5}},
		{audit.Filter{Classes: []action.Class{action.ExternalSend}, Decisions: []audit.Decision{audit.Allow}}, []uint64{3, 4}},
		{audit.Filter{Decisions: []audit.Decision{audit.Deny}}, nil},
		{audit.Filter{Reasons: []string{"policy_denied"}}, []uint64{5}},
		{audit.Filter{Outcomes: []audit.Result{audit.Failed}, RequestIDs: []string{"r1"}}, []uint64{5}},
		{audit.Filter{Accounts: []string{"ca_work"}, Users: []string{"hmac:01"}, Sessions: []string{"hmac:02"}}, []uint64{5}},
		{audit.Filter{Users: []string{"hmac:02"}}, nil},
		{audit.Filter{Since: at, Until: at.Add(time.Microsecond)}, []uint64{5}},
		{audit.Filter{Until: at, Agents: []string{"zoë"}}, nil},
	} {
		var got []uint64
		for _, e := range r.query(c.filter) {
			got = append(got, e.Seq)
		}
		if !slices.Equal(got, c.want) {
			t.Errorf("%+v picks %v, want %v", c.filter, got, c.want)
		}
	}
}

func TestQueryMergesLogsAndGoesPastDamage(t *testing.T) {
	logs := []*rig{newRig(t).open(), newRig(t).open(), newRig(t).open()}
	for n := range 9 {
		logs[n%3].batches(400)
	}
	path := logs[1].glob("*.jsonl")[0]
	logs[1].write(path, slices.Insert(logs[1].lines(path), 1000, []byte("damage\n"))...)
	var times []time.Time
	var faults []audit.Fault
	for line, err := range audit.Query(t.Context(), []string{logs[0].dir, logs[1].dir, logs[2].dir}, audit.Filter{}) {
		if fault, ok := errors.AsType[audit.Fault](err); ok {
			faults = append(faults, fault)
			continue
		}
		logs[0].must(err)
		times = append(times, line.Time)
	}
	if len(times) != 3600 || !slices.IsSortedFunc(times, time.Time.Compare) || len(faults) != 1 || faults[0].Line != 1001 {
		t.Errorf("%d events, faults %v", len(times), faults)
	}
}

func TestTailCrossesFiles(t *testing.T) {
	r := newRig(t)
	r.settings.RotateSize = 1
	r.open().batches(500, 3)
	for _, n := range []int{0, 2, 400, 600} {
		next, stop := iter.Pull2(audit.Tail(t.Context(), r.dir, n, audit.Filter{}))
		lines, err, _ := next()
		stop()
		r.must(err)
		if len(lines) != min(n, 503) {
			t.Fatalf("the last %d are %d lines", n, len(lines))
		}
		for i, line := range lines {
			if line.Seq != uint64(504-len(lines)+i) {
				t.Fatalf("line %d of the last %d is seq %d", i, n, line.Seq)
			}
		}
	}
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Second)
	defer cancel()
	next := uint64(502)
	for lines, err := range audit.Tail(ctx, r.dir, 2, audit.Filter{}) {
		r.must(err)
		for _, line := range lines {
			if line.Seq != next {
				t.Fatalf("followed to seq %d, want %d", line.Seq, next)
			}
			next++
		}
		if next > 512 {
			return
		}
		r.decide(audittest.Request(0, 3)).Finish(audittest.Answered)
	}
	t.Error("following ended early")
}
