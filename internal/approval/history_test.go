package approval

import (
	"strconv"
	"testing"
	"time"

	"github.com/firma-composio/caddy-firma/internal/state"
	"github.com/firma-composio/caddy-firma/internal/state/embedded"
	"github.com/firma-composio/caddy-firma/internal/storage/keystore"
	"github.com/firma-composio/caddy-firma/internal/testutil"
)

func TestAFullHistoryDropsTheBusyAgentsOldest(t *testing.T) {
	service := NewService(embedded.InMemory(time.Now), keystore.Secret{1}, Settings{})
	add := func(agent, id string) {
		err := remember(t.Context(), service, agent, id+askedKey, Request{ID: id, Status: state.Rejected})
		if err != nil {
			t.Fatal(err)
		}
	}
	add("quiet", "early")
	last := 2 * history.Bound.PerAgent
	for n := range last + 1 {
		add("busy", strconv.Itoa(n))
	}
	found := testutil.Must(service.Lookup(t.Context(), "early", "0", strconv.Itoa(last)))
	if len(found) != 2 || found[0].ID != "early" || found[1].ID != strconv.Itoa(last) {
		t.Errorf("found %+v, want the quiet agent's request and the latest", found)
	}
	if recent := testutil.Must(service.Recent(t.Context())); len(recent) != maxRecent {
		t.Errorf("%d requests are recent", len(recent))
	}
}
