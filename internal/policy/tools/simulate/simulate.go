// Package simulate takes requests through the proxy's own decoder, rules and
// gate, with the embedded store in memory on a clock of its own, and sends nothing.
package simulate

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/firma-composio/caddy-firma/internal/approval"
	"github.com/firma-composio/caddy-firma/internal/identity"
	"github.com/firma-composio/caddy-firma/internal/mcp"
	"github.com/firma-composio/caddy-firma/internal/pipeline"
	"github.com/firma-composio/caddy-firma/internal/pipeline/action"
	"github.com/firma-composio/caddy-firma/internal/pipeline/enforce"
	"github.com/firma-composio/caddy-firma/internal/pipeline/exchange"
	"github.com/firma-composio/caddy-firma/internal/pipeline/gate"
	"github.com/firma-composio/caddy-firma/internal/proxy/netutil"
	"github.com/firma-composio/caddy-firma/internal/state"
	"github.com/firma-composio/caddy-firma/internal/state/embedded"
	"github.com/firma-composio/caddy-firma/internal/storage/keystore"
)

// Engine is what one config judges by.
type Engine struct {
	pipeline.Engine
	Agents  []identity.Agent
	Monitor bool
}

// Caller returns an agent's capability. An agent without a block holds every
// class, as its token may. With no name, it is the config's only agent.
func (e Engine) Caller(agent, session string) (*identity.Capability, error) {
	switch {
	case agent != "":
	case len(e.Agents) == 0:
		agent = identity.LocalAgent
	case len(e.Agents) == 1:
		agent = e.Agents[0].Name
	default:
		return nil, fmt.Errorf("the config has several agents, so name one, such as %q", e.Agents[0].Name)
	}
	block, _ := identity.Block(e.Agents, agent)
	caller, err := block.Capability()
	if err != nil {
		return nil, err
	}
	caller.Session = cmp.Or(session, agent)
	return caller, identity.CheckName("session", caller.Session)
}

// Simulation is a run of requests, each of which sees the history and spending of those before it.
type Simulation struct {
	// Now is the time of the next request.
	Now time.Time
	// Approves has a person approve whatever is held.
	Approves bool
	// History, unless it is zero, stands in for what the caller's session has done.
	History action.History

	engine Engine
	store  store
}

// Begin starts a simulation in which nothing has happened yet.
func (e Engine) Begin(now time.Time) *Simulation {
	r := &Simulation{Now: now, engine: e}
	r.store = store{Store: embedded.InMemory(r.now), simulation: r}
	return r
}

func (r *Simulation) now() time.Time { return r.Now }

// Send decides a request. An error means that no client could have sent it.
func (r *Simulation) Send(ctx context.Context, caller *identity.Capability, request Request) (Result, error) {
	x := &exchange.Exchange{Facts: exchange.Facts{Context: ctx, Caller: caller, Started: time.Now()}}
	var err error
	if x.Kind, x.Target, x.URI, err = request.arrival(r.engine.Decoder.Hosts); err != nil {
		return Result{}, err
	}
	x.Request = &http.Request{
		Method: request.Method, Header: request.Header.Clone(),
		Body: io.NopCloser(bytes.NewReader(request.Body)), ContentLength: int64(len(request.Body)),
	}
	netutil.StripHops(x.Request.Header, request.Header.Get("Upgrade") != "h2c")

	defer x.Body.Release()
	r.store.session = request.Remembered
	approvals := approval.NewService(&r.store, keystore.Secret{}, approval.Settings{Notify: func(approval.Request) {}})
	report := func(failure error) { err = failure }
	enforcer := enforce.Stage{Rules: r.engine.Rules, Store: &r.store, Now: r.now, Report: report}
	enforcer.Remember(keystore.Secret{})
	admitter := gate.Stage{Monitor: r.engine.Monitor, Store: &r.store, Approvals: approvals, Report: report}

	// Requests come one at a time and none waits, so the first attempt decides.
	r.engine.Decoder.Run(x)
	if caller.User != "" { // only a proxy has the key that tells whose MCP session it is
		x.Request.Header.Del(mcp.SessionHeader)
	}
	enforcer.Run(x)
	admitter.Admit(x)
	r.respond(x, enforcer.Memory, request.Result)
	x.Delivery = state.Responded
	admitter.Settle(x)
	return r.result(x), err
}
