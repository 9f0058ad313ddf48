//go:build linux

package bench

import (
	"bytes"
	"fmt"
	"net/http"
	"strconv"
	"testing"
	"time"

	"github.com/firma-composio/caddy-firma/integration/harness"
	"github.com/firma-composio/caddy-firma/internal/composio/fake"
)

const (
	users = 100_000

	perUserRules = `
@id("budget") @limit("1000000/1h") @per("user")
forbid (principal, action == Firma::Action::"communication.external.send", resource);
forbid (principal, action, resource)
unless { principal.hasTag("domain") && [principal.getTag("domain")].containsAll(context.recipient_domains) };`

	perAgentRules = `
@id("budget") @limit("1000000/1h")
forbid (principal, action == Firma::Action::"communication.external.send", resource);
forbid (principal, action, resource) unless { ["example.com"].containsAll(context.recipient_domains) };`
)

// sendAs is a load of mails, of which the nth is sent by that user.
func sendAs(user func(n uint64) uint64) load {
	return func(body *bytes.Buffer, n uint64) string {
		body.WriteString(`{"user_id":"user-` + strconv.FormatUint(user(n), 10) + `","version":"20260721_00","arguments":`)
		writeArguments(body, n, callSize-body.Len())
		body.WriteString(`}`)
		return "/api/v3.1/tools/execute/GMAIL_SEND_EMAIL"
	}
}

var backend = harness.Caller{Agent: "app", Secret: "the-secret-of-the-backend", HTTP1: true}

// usersConfig adds the rules, and an agent that serves many users.
func usersConfig(upstream *fake.Server, rules string) harness.Config {
	config := firmaConfig(upstream)
	config.Policy += rules
	config.Env = append(config.Env, "APP="+backend.Secret)
	config.Lines += "agent app {\nsecret {env.APP}\ngrant *\ntrusted_backend\nattr domain=example.com\n}\n"
	return config
}

func asBackend(proxy *harness.Proxy) front {
	f := firma(proxy, true).named("trusted backend")
	for i := range f.clients {
		f.clients[i] = proxy.Client(backend).HTTP
	}
	return f
}

// Every call is a mail. A backend first gives each of 100,000 users a count and a history. Then tokens that are bound
// to some of them, and the backend for all of them, race the same two rules written for a whole agent, and no rules.
func BenchmarkManyUsers(b *testing.B) {
	// A shorter round would hold either a whole collection of so large a heap, or none.
	defer func(usual time.Duration) { *roundTime = usual }(*roundTime)
	*roundTime = max(*roundTime, 2*time.Second)

	upstream, everyone := quietFake(b), sendAs(func(n uint64) uint64 { return n % users })
	start := func(rules string) *harness.Proxy { return harness.Start(b, usersConfig(upstream, rules)) }
	proxy := start(perUserRules)
	forEveryone := asBackend(proxy).under(everyone, "")
	drive(b, forEveryone, 32, func(done int) bool { return done < users/32 })
	defer profile(b, proxy)()

	var holders []contender
	for user := range uint64(32) {
		token := proxy.Operator().Issue("app", fmt.Sprintf(`"user":"user-%d"`, user))
		token.HTTP1 = true
		holder := front{origin: harness.Backend, clients: []*http.Client{proxy.Client(token).HTTP}}
		holders = append(holders, holder.under(sendAs(func(uint64) uint64 { return user }), ""))
	}
	bound := contender{"bound tokens", proxy.PID(), func(worker int, n uint64) error {
		return holders[worker].call(worker, n)
	}}
	report(b, race(b, 32, bound,
		firma(start(perAgentRules), true).named("rules per agent").under(everyone, ""),
		firma(start(""), true).named("neither rule").under(everyone, ""),
		forEveryone))
}
