package learn

import (
	"slices"
	"strings"
	"sync"

	"github.com/firma-composio/caddy-firma/internal/pipeline/action"
	"github.com/firma-composio/caddy-firma/internal/pipeline/exchange"
	"github.com/firma-composio/caddy-firma/internal/policy"
	"github.com/firma-composio/caddy-firma/internal/state"
)

// visits has one record for each session, with the hosts that it has reached. It is durable, as a history is.
var visits = state.Table{Name: "visited_hosts", Bound: state.DefaultBounds["visited_hosts"], Durable: true}

// maxVisits bounds a record. Further hosts are action.Unknown.
const maxVisits = 16

// visitLocks keep a session's simultaneous connections from overwriting each other's host.
var visitLocks [64]sync.Mutex

// visited returns the hosts in a record. If the store failed, they are unknown and ok is false.
func (m *Memory) visited(x *exchange.Exchange, key string) (hosts []string, ok bool) {
	found, ok := m.get(x.Context, visits, key)
	if !ok {
		return []string{action.Unknown}, false
	}
	return strings.Fields(string(found[key].Value)), true
}

// recallVisits gives a step that reaches the web the other hosts that its session has reached.
func (m *Memory) recallVisits(x *exchange.Exchange, step *action.Step) {
	fetches := step.Class == action.WebFetch || slices.Contains(step.Also, action.WebFetch)
	if !m.KeepsVisits || step.IsComposio() && !fetches {
		return
	}
	hosts, _ := m.visited(x, m.sessionOf(x).key("visits"))
	own := policy.HostOf(&step.Action)
	step.PriorHosts = slices.DeleteFunc(append([]string{}, hosts...), func(host string) bool {
		return host == own && host != action.Unknown
	})
}

var visitUnrecorded = action.Outage(action.StateUnavailable,
	"the proxy cannot record that this session has reached the host")

// markVisit records the host of a connection that is about to be made, or refuses it.
func (m *Memory) markVisit(x *exchange.Exchange) *action.Refusal {
	if !m.KeepsVisits || len(x.Call.Steps) == 0 {
		return nil
	}
	session := m.sessionOf(x)
	key, host := session.key("visits"), policy.HostOf(&x.Call.Steps[0].Action)
	lock := &visitLocks[int(session[0])%len(visitLocks)]
	lock.Lock()
	defer lock.Unlock()
	hosts, ok := m.visited(x, key)
	if len(hosts) >= maxVisits && !slices.Contains(hosts, host) {
		host = action.Unknown
	}
	record := entry{key, strings.Join(action.Union(hosts, []string{host}), " "), factLife}
	if !ok || !m.putNew(x.Context, visits, x.Caller.Agent, []entry{record}) {
		return visitUnrecorded
	}
	return nil
}
