package harness

import (
	"regexp"
	"strings"
)

// Trail follows the events of requests that a test makes one at a time.
type Trail struct {
	proxy *Proxy
	seen  int
}

// Trail starts at the log's first event.
func (p *Proxy) Trail() *Trail { return &Trail{proxy: p} }

// Expect waits for the next event, which must read "DECISION [REASON] RESOURCE OUTCOME". A * stands for any text.
func (tr *Trail) Expect(want string) Event {
	tr.proxy.t.Helper()
	tr.seen++
	event := tr.proxy.AwaitEvents(tr.seen)[tr.seen-1]
	got := strings.Join(strings.Fields(event.Decision+" "+event.Reason+" "+event.Resource+" "+event.Outcome), " ")
	if !regexp.MustCompile("^" + strings.ReplaceAll(regexp.QuoteMeta(want), `\*`, ".+") + "$").MatchString(got) {
		tr.proxy.t.Errorf("event %d is %q, want %q", tr.seen, got, want)
	}
	return event
}
