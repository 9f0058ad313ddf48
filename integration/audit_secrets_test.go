package integration

import (
	"bufio"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/firma-composio/caddy-firma/integration/harness"
)

const markedSecret = "zq7marked0secret4xv"

// holdsMark looks for the secret in any case, in hexadecimal, and in base64 at each alignment.
func holdsMark(text string) bool {
	spellings := []string{markedSecret, hex.EncodeToString([]byte(markedSecret))}
	for skip := range 3 {
		spellings = append(spellings, base64.StdEncoding.EncodeToString([]byte(markedSecret[skip:skip+15])))
	}
	text = strings.ToLower(text)
	for _, spelling := range spellings {
		if strings.Contains(text, strings.ToLower(spelling)) {
			return true
		}
	}
	return false
}

// In these, § stands for the secret.
var (
	markedHeaders = []string{
		"X-Api-Key: §", "X-User-Api-Key: §", "Authorization: Bearer §", "Cookie: id=§", "User-Agent: §", "Referer: https://example.com/§",
		"X-Custom: §", "X-§: 1", "X-Firma-Note: §", "Idempotency-Key: §", "Mcp-Session-Id: §", "Accept: application/json, text/event-stream, §",
	}
	markedRequests = []struct{ method, target, body, reason string }{
		{"POST", "/api/v3.1/tools/execute/GMAIL_FETCH_EMAILS", `{"version":"20260721_00","user_id":"§","connected_account_id":"§","arguments":{"query":"§","§":1}}`, ""},
		{"POST", "/api/v3.1/tool_router/session", `{"user_id":"§","connected_accounts":{"gmail":["§"]}}`, ""},
		{"POST", "/api/v3.1/tool_router/session/trs_§/execute", `{"tool_slug":"GMAIL_CREATE_EMAIL_DRAFT","arguments":{"body":"§"}}`, ""},
		{"POST", "/tool_router/§/mcp", `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"GMAIL_FETCH_EMAILS","arguments":{"query":"§"}}}`, ""},
		{"GET", "/api/v3.1/tools?search=§", "", ""},
		{"GET", "/api/v3.1/connected_accounts/§?user_ids=§", "", ""},
		{"POST", "/api/v3.1/tools/execute/GMAIL_SEND_EMAIL", `{"version":"20260721_00","arguments":{"recipient_email":"§@§.example","body":"§"}}`, "policy_denied"},
		{"POST", "/api/v3.1/tools/execute/GMAIL_FETCH_EMAILS?key=§", `{"version":"20260721_00"}`, "query_string_unsupported"},
		{"POST", "/api/v3.1/tools/execute/GMAIL_FETCH_EMAILS", `{"version":"20260721_00","custom_auth_params":{"token":"§"}}`, "credential_override_unsupported"},
		{"POST", "/api/v3.1/tools/execute/GMAIL_FETCH_EMAILS", `{"version":"20260721_00","arguments":{"§":1,"§":2}}`, "malformed_payload"},
		{"POST", "/api/v3.1/tools/execute/GMAIL_FETCH_EMAILS", `{"arguments":{"§":§`, "malformed_payload"},
		{"POST", "/api/v3.1/tools/execute/proxy", `{"endpoint":"/§"}`, "raw_proxy_unsupported"},
		{"PUT", "/api/v3.1/§/§?§", "§", "unsupported_route"},
		{"POST", "/api/v3.1/tools/execute/GOOGLECALENDAR_DELETE_EVENT", markedHeld, "approval_pending"},
		{"POST", "http://backend.composio.dev/api/v3.1/tools/§?key=§", `{"a":"§"}`, "insecure_transport"},
		{"POST", "PLAIN/§?key=§", "§", ""},
	}
)

const markedHeld = `{"version":"20260721_00","user_id":"§","arguments":{"event_id":"§"}}`

func TestAuditAndLogsKeepNoSecret(t *testing.T) {
	t.Parallel()
	for _, mode := range []string{"enforce", "monitor"} {
		t.Run(mode, func(t *testing.T) {
			t.Parallel()
			mark := strings.NewReplacer("§", markedSecret).Replace
			answerMarked := func(w http.ResponseWriter, _ *http.Request) {
				w.Header().Set("Set-Cookie", mark("id=§"))
				w.Header().Set("Content-Type", "application/json")
				_, _ = io.WriteString(w, mark(`{"data":"§","mcp":{"url":"https://example.com/§"}}`))
			}
			plain := httptest.NewServer(http.HandlerFunc(answerMarked))
			defer plain.Close()
			plainAddr := plain.Listener.Addr().String()
			proxy := newAudited(t, harness.Config{
				Policy: harness.PermitAll + harness.ForbidSend + fmt.Sprintf(`permit (principal, action, resource == Firma::Resource::%q);
					@step_up("deletes") forbid (principal, action == Firma::Action::"calendar.delete", resource);`, plainAddr),
				Lines: "mode " + mode + "\nallow_addresses " + plainAddr +
					"\napi_key {env.KEY}\nagent a {\nsecret {env.AGENT}\ngrant *\n}\napprovals {\napprover boss {env.BOSS}\n}",
				Global: "debug\nmetrics", Site: "log {\noutput file access.log\n}",
				Env: []string{mark("KEY=key-§"), mark("AGENT=agent-§"), mark("BOSS=boss-§")},
			}, "output file copy.log")
			proxy.Start()
			proxy.Upstream.Intercept(func(w http.ResponseWriter, r *http.Request, _ http.Handler) { answerMarked(w, r) })

			headers := strings.Split(mark(strings.Join(markedHeaders, "\n")), "\n")
			var client *harness.Client
			for _, http1 := range []bool{false, true} {
				client = proxy.Client(harness.Caller{Agent: "a", Secret: mark("agent-§"), HTTP1: http1})
				stranger := proxy.Client(harness.Caller{Agent: mark("§"), Secret: mark("§"), HTTP1: http1})
				for _, r := range markedRequests {
					target, want := mark(strings.Replace(r.target, "PLAIN", plain.URL, 1)), r.reason
					if mode == "monitor" && want != "insecure_transport" {
						want = ""
					}
					for client, want := range map[*harness.Client]string{client: want, stranger: "unauthenticated"} {
						answer := client.Do(r.method, target, mark(r.body), headers...)
						if answer.Reason != want || holdsMark(fmt.Sprint(answer)) != (want == "") {
							t.Errorf("%s %s: want reason %q, and the secret only from upstream: %v", r.method, r.target, want, answer)
						}
					}
				}
			}
			for _, start := range []string{"CONNECT backend.composio.dev:443", "CONNECT " + plainAddr, "GET /§?§", "GET http://%§"} {
				if answer := proxy.sendRaw(mark(start), headers); holdsMark(answer) {
					t.Errorf("%s got %s", start, answer)
				}
			}
			if mode == "enforce" {
				proxy.approveAll(mark("boss-§"))
				if answer := client.Do("POST", "/api/v3.1/tools/execute/GOOGLECALENDAR_DELETE_EVENT", mark(markedHeld)); answer.Reason != "" {
					t.Errorf("an approved call got %s", answer.Body)
				}
			}

			for _, path := range []string{"/metrics", "/firma/status", "/config/"} {
				if holdsMark(proxy.Admin(http.MethodGet, path, "").Body) {
					t.Errorf("%s holds the secret", path)
				}
			}
			proxy.AwaitEvents(2 * len(markedRequests))
			proxy.wantNoMarkOnDisk()
			proxy.Stop()
			proxy.wantNoMarkOnDisk()
		})
	}
}

func (p auditedProxy) sendRaw(start string, headers []string) string {
	p.t.Helper()
	conn, err := net.Dial("tcp", p.Addr)
	p.must(err)
	defer conn.Close()
	fmt.Fprintf(conn, "%s HTTP/1.1\r\nHost: %s\r\nProxy-Authorization: Basic %s\r\n%s\r\n\r\n", start, p.Addr,
		base64.StdEncoding.EncodeToString([]byte("a:agent-"+markedSecret)), strings.Join(headers, "\r\n"))
	response, err := http.ReadResponse(bufio.NewReader(conn), nil)
	p.must(err)
	answer, err := httputil.DumpResponse(response, response.StatusCode != http.StatusOK)
	p.must(err)
	return string(answer)
}

// approveAll approves what is pending, of which there must be some.
func (p auditedProxy) approveAll(secret string) {
	p.t.Helper()
	bearer := "Authorization: Bearer " + secret
	var pending []struct {
		ID string `json:"id"`
	}
	p.must(json.Unmarshal([]byte(p.Admin(http.MethodGet, "/firma/approvals", "", bearer).Body), &pending))
	if len(pending) == 0 {
		p.t.Fatal("nothing is pending")
	}
	for _, request := range pending {
		p.Admin(http.MethodPost, "/firma/approvals/"+request.ID+"/approve", "", bearer)
	}
}

// wantNoMarkOnDisk reads the data, config, audit and state folders, and every log.
func (p auditedProxy) wantNoMarkOnDisk() {
	p.t.Helper()
	var names []string
	p.must(filepath.WalkDir(filepath.Dir(p.Dir), func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() {
			return err
		}
		names = append(names, entry.Name())
		text, _ := os.ReadFile(path) // a temporary file may have gone
		for line := range strings.Lines(path + "\n" + string(text)) {
			if holdsMark(line) {
				p.t.Errorf("%s holds the secret: %.1000q", path, line)
				break
			}
		}
		return nil
	}))
	for _, name := range []string{"caddy.log", "access.log", "copy.log", "autosave.json", ".journal", ".jsonl", "state.log"} {
		if !strings.Contains(strings.Join(names, " "), name) {
			p.t.Errorf("there is no %s among %v", name, names)
		}
	}
}
