package audit_test

import (
	"testing"

	"github.com/caddyserver/certmagic"

	"github.com/firma-composio/caddy-firma/internal/audit"
	"github.com/firma-composio/caddy-firma/internal/audit/audittest"
)

func TestBackwardYieldsWholeRequestsOnceAcrossPages(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	log, err := audit.Open(t.Context(), dir, &certmagic.FileStorage{Path: t.TempDir()}, audit.Settings{}, nil)
	if err != nil {
		t.Fatal(err)
	}
	for _, size := range []int{1, 50, 3, 400, 1, 50, 50, 50, 2, 50, 1} {
		entry, err := log.Decide(audittest.Request(0, size), false)
		if err != nil {
			t.Fatal(err)
		}
		entry.Finish(audittest.Answered)
	}
	if err := log.Close(); err != nil {
		t.Fatal(err)
	}
	var before audit.Position
	left := uint64(658)
	for page := 0; page < 4; page++ {
		taken := 0
		for request, err := range audit.Backward(t.Context(), dir, before) {
			if err != nil {
				t.Fatal(err)
			}
			left -= uint64(len(request.Lines))
			first, err := request.Lines[0].Decode()
			if err != nil || first.Seq != left+1 || first.BatchSize != len(request.Lines) {
				t.Fatalf("%d lines from %+v, with %d left: %v", len(request.Lines), first, left, err)
			}
			before = request.Start
			if taken++; taken == 3 {
				break
			}
		}
	}
	if left != 0 {
		t.Errorf("%d events were not read", left)
	}
}

func TestMemberIsNotFooledByValues(t *testing.T) {
	t.Parallel()
	line := audit.Raw(`{"agent":"user","resource":"` + audit.Written(`","user":"x`) + `","account":"a","count":7,"cut":"`)
	for name, want := range map[string]string{"user": "", "agent": "user", "count": "7", "cut": "", "id": ""} {
		if got := string(line.Member(name)); got != want {
			t.Errorf("%s is %q, want %q", name, got, want)
		}
	}
}
