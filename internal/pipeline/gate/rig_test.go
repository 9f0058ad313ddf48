package gate

import (
	"context"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/firma-composio/caddy-firma/catalogs"
	"github.com/firma-composio/caddy-firma/internal/approval"
	"github.com/firma-composio/caddy-firma/internal/composio"
	"github.com/firma-composio/caddy-firma/internal/identity"
	"github.com/firma-composio/caddy-firma/internal/pipeline/action"
	"github.com/firma-composio/caddy-firma/internal/pipeline/enforce"
	"github.com/firma-composio/caddy-firma/internal/pipeline/exchange"
	"github.com/firma-composio/caddy-firma/internal/policy"
	"github.com/firma-composio/caddy-firma/internal/state"
	"github.com/firma-composio/caddy-firma/internal/state/embedded"
	"github.com/firma-composio/caddy-firma/internal/storage/keystore"
	"github.com/firma-composio/caddy-firma/internal/testutil"
)

const (
	session = "/api/v3/tool_router/session/s1"
	read    = "POST " + session + `/execute {"tool_slug":"GMAIL_FETCH_EMAILS","arguments":{}}`
	send    = "POST " + session + `/execute {"tool_slug":"GMAIL_SEND_EMAIL","arguments":{"to":"a@example.com","n":1}}`

	onSends = ` forbid (principal, action == Firma::Action::"communication.external.send", resource);`
)

// rig is the real decoder, policy and store around a gate.
type rig struct {
	Stage
	t      testing.TB
	judge  *enforce.Stage
	caller *identity.Capability
	bodies map[*exchange.Exchange][]byte
}

func openStore(t testing.TB) state.Store {
	store := testutil.Must(embedded.Open(t.TempDir()))
	t.Cleanup(func() { store.Close() })
	return store
}

func newRig(t testing.TB, rules string) *rig {
	tools, store := testutil.Must(catalogs.Load()), openStore(t)
	set := testutil.Must(policy.Compile([]policy.Source{{Name: "test", Text: "permit (principal, action, resource);" + rules}}, tools))
	settings := approval.Settings{Hold: maxWait, Expire: time.Hour, MaxPending: 5, Notify: func(approval.Request) {}}
	return &rig{
		Stage: Stage{Store: store, Approvals: approval.NewService(store, keystore.Secret{}, settings), Report: func(error) {}},
		t:     t, judge: &enforce.Stage{Rules: enforce.Rules{Policy: set, Tools: tools}, Store: store, Now: time.Now},
		bodies: map[*exchange.Exchange][]byte{},
		caller: testutil.Must(identity.New("a", "a", identity.Rights{Grant: []string{"*"}})),
	}
}

// judged takes a request, written "METHOD PATH BODY", up to the gate.
func (r *rig) judged(request string) *exchange.Exchange {
	parts := append(strings.SplitN(request, " ", 3), "")
	x := exchange.New(httptest.NewRecorder(), httptest.NewRequest(parts[0], parts[1], nil))
	r.t.Cleanup(x.Release)
	x.URI, x.Caller = parts[1], r.caller
	r.bodies[x] = []byte(parts[2])
	r.decodeAndJudge(x)
	return x
}

func (r *rig) decodeAndJudge(x *exchange.Exchange) {
	request := composio.Request{Method: x.Request.Method, Target: x.URI, Header: http.Header{}, Body: r.bodies[x], REST: true}
	(&composio.Decoder{Tools: r.judge.Tools, MCPServerURLs: true}).Decode(request, &x.Tree, &x.Call)
	r.judge.Run(x)
}

// admit goes round as the proxy does.
func (r *rig) admit(x *exchange.Exchange) {
	for r.Admit(x); x.Again; r.Admit(x) {
		x.Restart()
		r.decodeAndJudge(x)
	}
}

func (r *rig) expect(x *exchange.Exchange, want exchange.Admission, code action.Code) {
	r.t.Helper()
	var got action.Code
	if refusal := x.Call.Refusal; refusal != nil {
		got = refusal.Code
	}
	if x.Admission != want || got != code {
		r.t.Errorf("got %+v and %q, want %+v and %q", x.Admission, got, want, code)
	}
}

// scripted is a store whose commits and waits a test can replace.
type scripted struct {
	state.Store
	commit func(*state.Change) (state.Receipt, error)
	await  func(id string) (state.Approval, error)
}

func (s *scripted) Commit(ctx context.Context, c *state.Change) (state.Receipt, error) {
	if s.commit != nil {
		return s.commit(c)
	}
	return s.Store.Commit(ctx, c)
}

func (s *scripted) Await(_ context.Context, id string) (state.Approval, error) { return s.await(id) }

func (r *rig) script(s scripted) {
	s.Store = r.Store
	r.Store, r.judge.Store = &s, &s
}
