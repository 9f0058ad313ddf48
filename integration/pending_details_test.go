package integration

import (
	"strings"
	"testing"

	"github.com/firma-composio/caddy-firma/internal/testutil"
)

func TestHeldArgumentsLeaveRedisOnlyToBeShown(t *testing.T) {
	t.Parallel()
	server, config := startStateServer(t), consoleConfig(t)
	config.Lines += "\n" + server.line()
	proxy, agent, console := startConsole(t, config)
	refused := agent.Direct(mailSaying("kim@partner.test", "the held words"))
	expectVerdict(t, "the mail", refused, wasAsked)
	id := approvalInRefusal.FindStringSubmatch(refused.Body)[1]
	hasFetched := func() bool {
		return strings.Contains(testutil.Must(server.client.Info(t.Context(), "commandstats").Result()), "cmdstat_mget")
	}

	server.do("CONFIG", "RESETSTAT")
	if count := proxy.Metrics()["firma_approvals_pending"]; count != 1 || hasFetched() {
		t.Errorf("a scrape counts %v, and has fetched arguments: %t", count, hasFetched())
	}
	if list := console.get("approvals?known=" + id); !strings.Contains(list, id) || hasFetched() {
		t.Errorf("a poll gives %s, and has fetched arguments: %t", list, hasFetched())
	}
	wantPrinted(t, console.get("approvals"), "the held words")
	wantPrinted(t, proxy.Operator().Ask("GET", "/firma/approvals/"+id, "").Body, "the held words")
	if !hasFetched() {
		t.Error("the server's statistics do not show a fetch")
	}
}
