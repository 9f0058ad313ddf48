package integration

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/firma-composio/caddy-firma/integration/harness"
	"github.com/firma-composio/caddy-firma/internal/adminapi"
	"github.com/firma-composio/caddy-firma/internal/proxy/fair"
	"github.com/firma-composio/caddy-firma/internal/testutil"
)

func TestOneUserCannotTakeAllPendingPlaces(t *testing.T) {
	t.Parallel()
	const lines = "approvals {\nhold 1ms\nmax_pending 4\n}"
	onEachStore(t, askAboutWrites[len(harness.PermitAll):], lines, func(t *testing.T, replica func(int) *harness.Proxy) {
		send := func(n int, user, subject string) harness.Response {
			return directAs(boundTo(replica(n), user), user, mailAbout(subject))
		}
		first := heldAs(t, send(0, ann, "1"))
		heldAs(t, send(1, ann, "2"))
		expectVerdict(t, "her third", send(2, ann, "3"), "too_many_pending")
		if again := heldAs(t, send(1, ann, "1")); again != first {
			t.Errorf("her retry is request %s, not %s", again, first)
		}
		heldAs(t, send(0, bob, "1"))
		var status adminapi.Status
		testutil.Check(t, json.Unmarshal([]byte(replica(0).Firma("status", "--json").OK()), &status))
		places := slices.IndexFunc(status.Usage, func(u fair.Usage) bool { return u.Name == "approval_places" })
		if places < 0 || status.Usage[places].Used != 3 || status.Usage[places].Agent != "" {
			t.Errorf("want three places, and nothing that stands for a user, in %+v", status.Usage)
		}
		replica(1).Firma("approvals", "reject", first).OK()
		heldAs(t, send(2, ann, "3"))
	})
}

func TestAnAttemptOnAnotherUserIsLoggedAsTheCallers(t *testing.T) {
	t.Parallel()
	proxy := harness.Start(t, harness.Config{Policy: harness.PermitAll})
	asAnn, bobs := boundTo(proxy, ann), boundTo(proxy, bob).NewSession(`{"user_id":"`+bob+`"}`)
	expectVerdict(t, "her own read", directAs(asAnn, ann, harness.Read), wasSent)
	expectVerdict(t, "a read as Bob", directAs(asAnn, bob, harness.Read), notItsUser)
	expectVerdict(t, "a read in his session", asAnn.Session(bobs, harness.Read), notItsUser)
	proxy.Stop()
	events := proxy.Events()
	if len(events) != 4 || events[0].User == events[1].User ||
		events[2].User != events[1].User || events[3].User != events[1].User {
		t.Errorf("want an event of Bob's and three of Ann's, got %+v", events)
	}
}

func TestAnotherUsersPauseNeitherShowsNorHidesARefusal(t *testing.T) {
	t.Parallel()
	for _, mode := range []string{"enforce", "monitor"} {
		proxy := harness.Start(t, harness.Config{Policy: harness.PermitAll, Lines: "mode " + mode})
		asAnn := boundTo(proxy, ann)
		proxy.Firma("pause", "--user", bob).OK()
		for want, stray := range map[string]string{notItsUser: "", "unsupported_field": `"stray":1,`} {
			if mode == "monitor" {
				want = isPaused
			}
			for _, user := range []string{bob, "user-3"} {
				answer := readWith(asAnn, fmt.Sprintf(`"user_id":%q,%s`, user, stray))
				if answer.Reason != want || strings.Contains(answer.Body, "paused these calls") {
					t.Errorf("in %s mode, as %s, she got %s and not %s", mode, user, answer.Body, want)
				}
			}
		}
	}
}

func TestAnEmptyUserGetsNoToken(t *testing.T) {
	t.Parallel()
	operator := harness.Start(t, harness.Config{}).Operator()
	for _, user := range []string{`""`, "null", "42"} {
		answer := operator.Ask(http.MethodPost, "/firma/tokens",
			`{"agent":"app","grant":["*"],"ttl_seconds":60,"user":`+user+`}`)
		if wantPrinted(t, answer.Body, "user must be"); answer.Status != http.StatusBadRequest {
			t.Errorf("the user %s got %d", user, answer.Status)
		}
	}
}

func TestWhatIsLearnedStaysWithABoundUser(t *testing.T) {
	t.Parallel()
	proxy := harness.Start(t, harness.Config{Lines: assistantLines + "approvals {\nhold 1ms\n}"})
	// An issuer's tokens share a session in the same way.
	inOneSession := func(user string) *harness.Client {
		return proxy.Client(proxy.Operator().Issue("app", fmt.Sprintf(`"user":%q,"session":"one"`, user)))
	}
	proxy.Upstream.Intercept(jsonResponse(restResult(`{"id":"d1"}`)).serve)
	directAs(inOneSession(ann), ann, harness.Tool("GMAIL_CREATE_EMAIL_DRAFT", `{"to":"bo@example.com"}`))
	unseen := harness.Tool("GMAIL_UPDATE_DRAFT", `{"draft_id":"d2","to":"cy@example.com"}`)
	expectVerdict(t, "his change to a draft never seen", directAs(inOneSession(bob), bob, unseen), wasSent)
	send := harness.Tool("GMAIL_SEND_DRAFT", `{"draft_id":"d1"}`)
	expectVerdict(t, "her draft", directAs(inOneSession(ann), ann, send), wasSent)
	expectVerdict(t, "her draft, with another token", directAs(boundTo(proxy, ann), ann, send), wasSent)
}

func TestABoundTokenMakesRawCallsButRunsNoRemoteCode(t *testing.T) {
	t.Parallel()
	proxy := harness.Start(t, harness.Config{Policy: harness.PermitAll, Lines: "tools any"})
	asAnn := boundTo(proxy, ann)
	expectVerdict(t, "her listing", asAnn.Do(http.MethodGet, accountsPath+"?user_ids="+ann, ""), wasSent)
	for account, want := range map[string]string{annsAccount: wasAsked, bobsAccount: notItsUser, "": notItsUser} {
		body := `{"endpoint":"/me","method":"GET","connected_account_id":"` + account + `"}`
		expectVerdict(t, "a raw call on "+account, asAnn.Do(http.MethodPost, "/api/v3.1/tools/execute/proxy", body), want)
	}
	session := asAnn.NewSession(`{"user_id":"` + ann + `"}`)
	code := harness.Tool("COMPOSIO_REMOTE_WORKBENCH", `{"code_to_execute":"print(1)"}`)
	expectVerdict(t, "code", asAnn.Session(session, code), notItsUser)
	expectVerdict(t, "code in a batch", asAnn.Session(session, harness.Batch(harness.Read, code)), notItsUser)
}
