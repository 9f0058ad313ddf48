package composio

import (
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/firma-composio/caddy-firma/internal/pipeline/action"
)

const (
	read       = "GMAIL_FETCH_EMAILS"
	sessions   = "/api/v3/tool_router/session"
	oneSession = sessions + "/trs_1"
)

func TestLimits(t *testing.T) {
	nested := func(depth int) string { return strings.Repeat(`{"a":`, depth) + "1" + strings.Repeat("}", depth) }
	for name, c := range map[string]struct {
		request func(size int) Request
		limit   int
		code    action.Code
	}{
		"children": {func(n int) Request {
			return overMCP(multiExecute, `{"tools":[`+repeat(`{"tool_slug":"`+read+`"}`, n)+`]}`)
		}, 50, action.InvalidBatchSize},
		"connections": {func(n int) Request {
			return inSession(manageConnections, `{"toolkits":[`+repeat(`"kit#"`, n)+`]}`)
		}, 50, action.InvalidBatchSize},
		"accounts in a list": {func(n int) Request {
			return post(sessions, `{"connected_accounts":{"gmail":[`+repeat(`"ca_#"`, n)+`]}}`)
		}, 50, action.InvalidBatchSize},
		"accounts by toolkit": {func(n int) Request {
			return post(sessions, `{"connected_accounts":{`+repeat(`"kit#":"ca_#"`, n)+`}}`)
		}, 50, action.InvalidBatchSize},
		"users in a URL": {func(n int) Request {
			return post("/v3/mcp/m1?user_id="+repeat("u#", n), string(overMCP(read, "{}").Body))
		}, 50, action.InvalidBatchSize},
		"toolkits": {func(n int) Request {
			return post(sessions, `{"connected_accounts":{`+repeat(`"kit#":"ca_1"`, n)+`}}`)
		}, maxBindings, action.MalformedPayload},
		"settings": {func(n int) Request { return post(sessions, `{`+repeat(`"s#":1`, n)+`}`) }, maxSessionFields, action.MalformedPayload},
		"depth":    {func(n int) Request { return inSession(read, nested(n-1)) }, 128, action.MalformedPayload},
		"selector": {func(n int) Request {
			return overMCP(read, `{"account":"`+strings.Repeat("a", n)+`"}`)
		}, action.MaxSelector, action.MalformedPayload},
		"id in a path": {func(n int) Request {
			return post("/api/v3/connected_accounts/"+strings.Repeat("a", n), "")
		}, action.MaxSelector, action.MalformedPayload},
	} {
		decoder := newDecoder(t)
		decoder.MCPServerURLs = true
		if refusal := firstRefusal(decode(decoder, c.request(c.limit))); refusal != nil {
			t.Errorf("%s: %d are refused: %s", name, c.limit, refusal.Why)
		}
		if refusal := firstRefusal(decode(decoder, c.request(c.limit+1))); refusal == nil || refusal.Code != c.code {
			t.Errorf("%s: %d give %v, want %s", name, c.limit+1, refusal, c.code)
		}
	}
}

func firstRefusal(call *action.Call) *action.Refusal {
	for _, step := range call.Steps {
		if step.Refusal != nil {
			return step.Refusal
		}
	}
	return call.Refusal
}

func TestRefusalsNameTheWayForward(t *testing.T) {
	for want, request := range map[string]Request{
		"COMPOSIO_TOOLKIT_VERSION_NOTION=20260730_00": direct("NOTION_FETCH_DATA", "{}"),
		"mcp_server_urls": post("/v3/mcp/m1?user_id=ann", `{"jsonrpc":"2.0","id":0,"method":"initialize"}`),
		"allow_fields":    post(oneSession+"/execute", `{"tool_slug":"`+read+`","extra":1}`),
		"workbench off":   inSession(remoteBash, "{}"),
		"catalog refresh": inSession("ACME_STAR", "{}"),
	} {
		if refusal := firstRefusal(decode(newDecoder(t), request)); refusal == nil || !strings.Contains(refusal.Fix, want) {
			t.Errorf("%v does not name %s", refusal, want)
		}
	}
}

func TestRefusedToolCallsKeepTheirID(t *testing.T) {
	for id, want := range map[string]string{`0`: `0`, `1e3`: `1e3`, `"a\u0062"`: `"a\u0062"`, `null`: ``, `{}`: ``} {
		call := decode(newDecoder(t), post("/mcp?", `{"jsonrpc":"2.0","extra":1,"id":`+id+`,"method":"tools/call","params":7}`))
		if string(call.RPCID) != want || call.Refusal == nil {
			t.Errorf("id %s is kept as %q, with refusal %v", id, call.RPCID, call.Refusal)
		}
	}
}

func TestSessionWrites(t *testing.T) {
	for _, c := range []struct {
		method, target, body string
		rebinds, warns       bool
		binds                []string
	}{
		{http.MethodPost, sessions, `{}`, false, true, nil},
		{http.MethodPost, sessions, `{"workbench":{"enable":false},"connected_accounts":{"Gmail":"a","slack":[]}}`, false, false, []string{"gmail"}},
		{http.MethodPatch, oneSession, `{"tags":[]}`, false, false, nil},
		{http.MethodPatch, oneSession, `{"connected_accounts":null}`, true, false, nil},
		{http.MethodPatch, oneSession, `{"user_id":"bob"}`, true, false, nil},
		{http.MethodPatch, oneSession, `{"experimental":{"session_config_id":"sc_1"}}`, true, false, nil},
		{http.MethodPut, oneSession, `{}`, true, false, nil},
	} {
		request := post(c.target, c.body)
		request.Method = c.method
		call := decode(newDecoder(t), request)
		if call.Rebinds != c.rebinds || (call.Warning != "") != c.warns || !slices.Equal(call.Binds, c.binds) {
			t.Errorf("%s %s: rebinds %t, binds %q, warning %q", c.method, c.body, call.Rebinds, call.Binds, call.Warning)
		}
	}
}

func TestRouteNamesHoldNoIDs(t *testing.T) {
	for want, request := range map[string]Request{
		"POST /tool_router/{session}/mcp tools/list":            post("/tool_router/secret/mcp", `{"jsonrpc":"2.0","id":1,"method":"tools/list"}`),
		"POST /v3/mcp/{server} notification":                    post("/v3/mcp/secret", `{"jsonrpc":"2.0","method":"notifications/secret"}`),
		"POST /tool_router/{session}/mcp COMPOSIO_SEARCH_TOOLS": overMCP(searchTools, "{}"),
		"OTHER /...": {Method: "SECRET", Target: "/secret"},
	} {
		if got := decode(newDecoder(t), request).Route; got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
