package identity

import (
	"strings"
	"testing"

	"github.com/firma-composio/caddy-firma/internal/pipeline/action"
)

func holding(t *testing.T, rights Rights) *Capability {
	t.Helper()
	c, err := New("a", "a", rights)
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func TestGrants(t *testing.T) {
	for _, c := range []struct {
		grant   string
		classes []action.Class
		allowed bool
	}{
		{"*", []action.Class{"payment.refund"}, true},
		{"*", []action.Class{""}, false},
		{"calendar.read", []action.Class{"calendar.create"}, false},
		{"calendar.*", []action.Class{"calendar.delete", "calendar.create"}, true},
		{"calendar.*", []action.Class{"calendar.create", action.ExternalSend}, false},
		{"communication.*", []action.Class{action.ExternalSend}, true},
		{"code.review.*", []action.Class{"code.read"}, false},
	} {
		refusal := holding(t, Rights{Grant: []string{c.grant}}).Check(&action.Action{Class: c.classes[0], Also: c.classes[1:]})
		if (refusal == nil) != c.allowed {
			t.Errorf("grant %s on %v: got %v", c.grant, c.classes, refusal)
		}
	}
}

func TestScopesCoverWholeSegments(t *testing.T) {
	for scope, resources := range map[string]map[string]bool{
		"*":                                 {"composio://gmail/A": true, "example.com:443": true},
		"composio://gmail":                  {"composio://gmail/A": true, "composio://gmailx/A": false, "example.com:443": false},
		"composio://gmail/*":                {"composio://gmail/A": true},
		"composio://gmail/GMAIL_SEND":       {"composio://gmail/GMAIL_SEND": true, "composio://gmail/GMAIL_SEND_EMAIL": false},
		"composio":                          {"composio://gmail/A": false},
		"Example.COM.":                      {"example.com:443": true, "example.com/v1": true, "example.com.evil.test:443": false, "a.example.com:443": false},
		"example.com:443":                   {"example.com:443": true, "example.com:4430": false, "example.com:80": false},
		"example.com/v1/mail":               {"example.com/v1/mail/7": true, "example.com/v1/mailbox": false, "example.com/v1/mail:send": false, "example.com:443": false},
		"[2001:db8::1]:443":                 {"[2001:db8::1]:443": true, "[2001:db8::10]:443": false},
		"composio://gmail composio://slack": {"composio://slack/A": true, "composio://notion/A": false},
	} {
		c := holding(t, Rights{Grant: []string{"*"}, Scope: strings.Fields(scope)})
		for resource, want := range resources {
			if got := c.Check(&action.Action{Class: action.NetworkConnect, Resource: resource}) == nil; got != want {
				t.Errorf("%s covers %s: %t", scope, resource, got)
			}
		}
	}
}

func TestMistakesAreNamed(t *testing.T) {
	all := []string{"*"}
	for _, c := range []struct {
		agent  string
		rights Rights
		want   string
	}{
		{"a", Rights{}, "granted nothing"},
		{"a", Rights{Grant: []string{"calender.read"}}, "calendar.read"},
		{"a", Rights{Grant: []string{"cal*"}}, "unknown class"},
		{"a", Rights{Grant: all, Scope: []string{""}}, "not a scope"},
		{"a", Rights{Grant: all, Scope: []string{"*.example.com"}}, "not a scope"},
		{"a", Rights{Grant: all, Scope: []string{"https://example.com"}}, "not a scope"},
		{"a", Rights{Grant: all, Scope: []string{"composio://g*"}}, "not a scope"},
		{"a:b", Rights{Grant: all}, "agent name"},
		{"a\n", Rights{Grant: all}, "agent name"},
		{strings.Repeat("a", 65), Rights{Grant: all}, "agent name"},
		{strings.Repeat("é", 64), Rights{}, "granted nothing"},
	} {
		if _, err := New(c.agent, "s", c.rights); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%q with %v: got %v, want %q", c.agent, c.rights, err, c.want)
		}
	}
}
