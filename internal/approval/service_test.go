package approval

import (
	"bytes"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/firma-composio/caddy-firma/internal/identity"
	"github.com/firma-composio/caddy-firma/internal/jsontree"
	"github.com/firma-composio/caddy-firma/internal/pipeline/action"
	"github.com/firma-composio/caddy-firma/internal/pipeline/exchange"
	"github.com/firma-composio/caddy-firma/internal/state"
	"github.com/firma-composio/caddy-firma/internal/state/embedded"
	"github.com/firma-composio/caddy-firma/internal/storage/keystore"
	"github.com/firma-composio/caddy-firma/internal/testutil"
)

// shown asks about a request with one step for each of the arguments, and returns what an approver sees.
func shown(t *testing.T, via action.Via, uri string, arguments ...string) []Action {
	store := testutil.Must(embedded.Open(t.TempDir()))
	defer store.Close()
	var notices []Request
	service := NewService(store, keystore.Secret{1}, Settings{Expire: time.Hour, MaxPending: 1, Notify: func(r Request) { notices = append(notices, r) }})

	x := exchange.New(httptest.NewRecorder(), httptest.NewRequest(http.MethodDelete, "/", nil))
	defer x.Release()
	x.Caller, x.Call.Via, x.URI = &identity.Capability{Agent: "a"}, via, uri
	for _, text := range arguments {
		x.Call.Steps = append(x.Call.Steps, action.Step{Action: action.Action{Arguments: action.Arguments{JSON: testutil.Must(jsontree.Parse([]byte(text)))}}})
	}
	filed, again := testutil.Must(service.Ask(x, state.Digest{1})), testutil.Must(service.Ask(x, state.Digest{1}))
	if filed.ID != again.ID || len(notices) != 1 || notices[0].Actions != nil {
		t.Errorf("asking twice gave %s and %s, and the notices %+v; want one, without arguments", filed.ID, again.ID, notices)
	}
	if bytes.Contains(filed.Details, []byte("arguments")) {
		t.Error("the store was given the arguments in the clear")
	}
	return testutil.Must(service.Pending(t.Context()))[0].Actions
}

func TestPaddingHidesNoOtherArgument(t *testing.T) {
	padded := fmt.Sprintf(`{"body":%q,"to":"x@evil.test"}`, strings.Repeat("é", state.MaxDetails))
	actions := shown(t, action.ViaMCP, "/mcp", padded, `{"to":"a@example.com"}`, padded)
	for i, a := range actions {
		if a.Truncated != (i != 1) || !strings.Contains(string(a.Arguments), `"to":"`) {
			t.Errorf("action %d is truncated: %t, and ends in %q", i, a.Truncated, a.Arguments[max(len(a.Arguments)-40, 0):])
		}
	}
	if len(actions) != 3 {
		t.Errorf("%d actions are shown", len(actions))
	}
}

func TestWhatIsNotAToolShowsItsURL(t *testing.T) {
	for _, via := range []action.Via{action.ViaRoute, action.ViaHost} {
		if got := shown(t, via, "/things/7?all=\xff", `{}`)[0].Text; got != "DELETE /things/7?all=\ufffd" {
			t.Errorf("the approver sees %q", got)
		}
	}
}
