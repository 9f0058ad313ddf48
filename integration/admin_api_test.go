package integration

import (
	"net/http"
	"strings"
	"testing"

	"github.com/firma-composio/caddy-firma/integration/harness"
)

func TestTheAdminAPINamesMistakes(t *testing.T) {
	t.Parallel()
	operator := harness.Start(t, harness.Config{}).Operator()
	for _, c := range []struct {
		path, body string
		status     int
		says       string
	}{
		{"tokens", `{"agent":"a","ttl_seconds":60}`, http.StatusBadRequest, "granted nothing"},
		{"tokens", `{"agent":"a","grant":["*"]}`, http.StatusBadRequest, "lifetime"},
		{"tokens", `{"agent":"a","grant":["*"],"ttl_seconds":9223372036854775807}`, http.StatusBadRequest, "lifetime"},
		{"tokens", `{"agent":"a","grant":["*"],"ttl_seconds":60,"scopes":["composio://gmail"]}`, http.StatusBadRequest, "scopes"},
		{"tokens", `{"agent":"a","grant":["*"],"ttl_seconds":60,"scope":["composio://gmial"]}`, http.StatusBadRequest, "gmail"},
		{"tokens?proxy=elsewhere:1", `{}`, http.StatusNotFound, "elsewhere"},
		{"tokens/revoke", `{}`, http.StatusBadRequest, "neither"},
		{"tokens/revoke", `{"token":"a.b.c"}`, http.StatusBadRequest, "not a token"},
		{"sessions/reset", `{}`, http.StatusBadRequest, "agent name"},
		{"approvals/none/approve", "", http.StatusNotFound, "no such approval"},
		{"approvals/none/allow", "", http.StatusNotFound, "approve or reject"},
	} {
		if answer := operator.Ask(http.MethodPost, "/firma/"+c.path, c.body); answer.Status != c.status || !strings.Contains(answer.Body, c.says) {
			t.Errorf("%s %s: got %d %s, want %d and %q", c.path, c.body, answer.Status, answer.Body, c.status, c.says)
		}
	}
}

func TestUnsafeApprovalSettingsAreNotLoaded(t *testing.T) {
	t.Parallel()
	proxy := harness.Start(t, harness.Config{Lines: agentBlock("a")})
	for lines, want := range map[string]string{
		"approver lead " + blockCaller("a").Secret: "approve itself",
		"approver one same\napprover two same":     "same secret as another",
		"approver operator its-own":                "operator token",
		"approver lead {env.NOT_SET}":              "empty",
		"hold 46s":                                 "at most 45s",
	} {
		proxy.Configure(harness.Config{Lines: agentBlock("a") + "approvals {\n" + lines + "\n}"})
		if result := proxy.Reload(); result.Code == 0 || !strings.Contains(result.Stderr, want) {
			t.Errorf("%s: exit status %d, want %q in\n%s", lines, result.Code, want, result.Stderr)
		}
	}
	expectVerdict(t, "the running config", proxy.Client(blockCaller("a")).Direct(harness.Read), wasSent)
}
