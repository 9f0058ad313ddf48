package integration

import (
	"bufio"
	"fmt"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/firma-composio/caddy-firma/integration/harness"
)

// counted sums the log's counts for a reason.
func (p auditedProxy) counted(reason string) (total int) {
	p.t.Helper()
	for _, event := range p.Events() {
		var fields struct {
			Count int `json:"count"`
		}
		if p.must(json.Unmarshal([]byte(event.Line), &fields)); event.Reason == reason {
			total += fields.Count
		}
	}
	return total
}

func TestAuditEventsTellTheStory(t *testing.T) {
	t.Parallel()
	closed := harness.FreeAddr(t)
	policy := harness.PermitAll + harness.ForbidSend + fmt.Sprintf("permit (principal, action, resource == Firma::Resource::%q);", closed)
	proxy := newAudited(t, harness.Config{Policy: policy}, "")
	proxy.Start()
	client, stranger := proxy.Client(harness.Caller{}), proxy.Client(harness.Caller{Agent: "who", Secret: "wrong"})
	work := harness.Read
	work.Account = "ca_work"

	client.Direct(harness.Read)
	refused := client.Session(harness.SessionID, harness.Batch(harness.Read, harness.Send))
	client.Session(harness.SessionID, harness.Batch(work, harness.Read, work))
	client.Do(http.MethodGet, "/api/v3.1/tools?search=x", "")
	client.Do(http.MethodGet, "http://"+closed+"/", "")
	proxy.configure(harness.Config{Policy: harness.PermitAll}, "clear_selectors")
	proxy.Reload().OK()
	client.Direct(work)
	for range 50 {
		stranger.Direct(harness.Read)
	}
	proxy.Stop()

	events := proxy.Events()
	place := func(id string) int { return slices.IndexFunc(events, func(e harness.Event) bool { return e.ID == id }) }
	digests := regexp.MustCompile(`"policy_digest":"(\w+)","catalog_digest":"(\w+)"`)
	var got []string
	for _, e := range events[:9] {
		got = append(got, fmt.Sprintf("%s %s %s %d/%d request=%d parent=%d %.5s", e.Decision, e.Reason, e.Outcome,
			e.BatchIndex, e.BatchSize, place(e.RequestID), place(e.Parent), e.Account))
	}
	want := []string{
		"allow  responded 0/1 request=0 parent=-1 ",
		"abort batch_atomicity not_sent 0/2 request=1 parent=0 ",
		"deny policy_denied not_sent 1/2 request=1 parent=0 ",
		"allow  responded 0/3 request=3 parent=0 hmac:",
		"allow  responded 1/3 request=3 parent=3 ",
		"allow  responded 2/3 request=3 parent=4 hmac:",
		"pass  responded 0/1 request=6 parent=5 ",
		"deny address_forbidden not_sent 0/1 request=7 parent=5 ",
		"allow  responded 0/1 request=8 parent=5 ca_wo",
	}
	if !slices.Equal(got, want) {
		t.Fatalf("events are\n%s\nwant\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
	if !strings.Contains(refused.Body, events[1].RequestID) {
		t.Errorf("the refusal does not name its request: %s", refused.Body)
	}
	if before, after := digests.FindStringSubmatch(events[0].Line), digests.FindStringSubmatch(events[8].Line); before[1] == after[1] || before[2] != after[2] {
		t.Errorf("a new policy turned %s into %s", before[0], after[0])
	}
	if counted := proxy.counted("unauthenticated"); counted != 50 || len(events) > 12 {
		t.Errorf("50 strangers were counted as %d, in a log of %d events", counted, len(events))
	}
	if info, err := os.Stat(proxy.logFiles()[0]); err != nil || info.Mode() != 0o600 {
		t.Errorf("the file is %v, %v", info, err)
	}

	for filter, want := range map[string]string{
		"--account ca_work": "3", "--account " + events[3].Account: "2", "--account ca_other": "0", "--user user-1 --tool GMAIL_FETCH_EMAILS --request " + events[0].ID: "1",
		"--session " + harness.SessionID: "5", "--agent local --decision deny,abort --since 1h": "3", "--until 1h": "0",
	} {
		if got := proxy.Firma(append([]string{"audit", "query", "--count"}, strings.Fields(filter)...)...).OK(); got != want+"\n" {
			t.Errorf("query %s counts %s, want %s", filter, got, want)
		}
	}
}

func TestAuditRotatesAndRetires(t *testing.T) {
	t.Parallel()
	proxy := startTagged(t, "rotate_size 1")
	proxy.AwaitActs(1, "config") // so that it has the first file to itself
	client := proxy.Client(harness.Caller{})
	proxy.call(client)
	proxy.AwaitEvents(1)

	tail := proxy.Command("firma", "audit", "tail", "-f", "--json", "--kind", "request")
	pipe, err := tail.StdoutPipe()
	proxy.must(err)
	proxy.must(tail.Start())
	defer func() { _, _ = tail.Process.Kill(), tail.Wait() }()
	followed := bufio.NewReader(pipe)
	proxy.WriteFile("old.pub", proxy.Firma("audit", "keys").OK())
	for i := range 3 {
		if line, _ := followed.ReadString('\n'); line != proxy.AwaitEvents(i + 1)[i].Line {
			t.Fatalf("tail's line %d is %q", i+1, line)
		}
		if i == 1 {
			wantPrinted(t, proxy.Firma("audit", "rotate-key").OK(), "The signing key is now ")
		}
		proxy.call(client)
	}
	if events := proxy.AwaitEvents(4); events[0].Key == events[3].Key || len(proxy.logFiles()) < 4 {
		t.Errorf("keys %s and %s signed %v", events[0].Key, events[3].Key, proxy.logFiles())
	}
	proxy.wantVerifyFailure("00000004.jsonl:1: signed with key", "--key", "old.pub")
	proxy.WriteFile("checkpoint", proxy.Firma("audit", "checkpoint").OK())

	first := proxy.logFiles()[0]
	proxy.configure(harness.Config{Policy: harness.PermitAll}, "retain 1ms\nrotate_key 1ms")
	proxy.Reload().OK()
	harness.Await(t, "retention", func() bool { return !slices.Contains(proxy.logFiles(), first) })
	proxy.Stop()
	if out := proxy.Firma("audit", "verify", "--checkpoint", "checkpoint").OK(); !strings.Contains(out, "earlier events were retired") {
		t.Errorf("verify says %s", out)
	}
	if keys := strings.Fields(proxy.Firma("audit", "keys").OK()); len(keys) < 3 {
		t.Errorf("an old key was not replaced: %v", keys)
	}
}

func TestAuditOutputsMissNothing(t *testing.T) {
	t.Parallel()
	proxy := startTagged(t, "output file a.log")
	traffic := proxy.Traffic(2, 0)
	proxy.awaitMore(traffic, 20)
	proxy.configure(harness.Config{Policy: harness.PermitAll}, "clear_selectors\noutput file b.log")
	proxy.Reload().OK()
	proxy.awaitMore(traffic, 20)
	traffic.Stop()

	// A decision that a crash leaves open becomes an event, and is copied, at the next start.
	proxy.mcpStream(proxy.Client(harness.Caller{}))
	last := proxy.AwaitEvents(traffic.Answered())[traffic.Answered()-1]
	harness.Await(t, "the copy", func() bool {
		return strings.HasSuffix(proxy.read(proxy.Dir+"/a.log")+proxy.read(proxy.Dir+"/b.log"), last.Line)
	})
	proxy.Kill()
	proxy.Start()
	proxy.Stop()
	if events := proxy.Events(); events[len(events)-1].Outcome != "unknown" {
		t.Errorf("the last event is %s", events[len(events)-1].Line)
	}
	proxy.wantCopy("a.log", "b.log")
}
