// Package identity says who is calling and what they hold.
package identity

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/firma-composio/caddy-firma/internal/pipeline/action"
	"github.com/firma-composio/caddy-firma/internal/proxy/hosts"
	"github.com/firma-composio/caddy-firma/internal/spelling"
)

// Rights are what an agent block or a token grants.
type Rights struct {
	// Grant lists classes. A name ending in .* covers the classes under it, and * covers all.
	Grant []string `json:"grant,omitempty"`
	// Scope lists resources, each covering whole path segments below it; a host
	// without a port covers every port. Default: all.
	Scope []string `json:"scope,omitempty"`
	// Accounts limits the agent to these connected accounts. Default: any.
	Accounts []string `json:"accounts,omitempty"`
	// User binds the credential to this Composio user, and it can then act as no other. Default: any user.
	User string `json:"user,omitempty"`
	// Attributes are what Cedar reads as tags on the principal. Default: none.
	Attributes map[string]string `json:"attributes,omitempty"`
	// AskHosts has a person approve each connection to a host that is neither Composio's
	// nor in AllowHosts, whose entries are hosts or *.domain. Default: false.
	AskHosts   bool     `json:"ask_hosts,omitempty"`
	AllowHosts []string `json:"allow_hosts,omitempty"`
}

// Capability is an authenticated caller. It never changes.
type Capability struct {
	Agent string
	// Session is the unit of history: the token's session, or else the agent's name.
	Session string
	// TokenID and Expires are set when the caller showed a token.
	TokenID string
	Expires time.Time
	// Issued is when the token was issued. It is zero for an agent block's secret, and for a token that does not say.
	Issued time.Time
	// User is the Composio user that the credential is bound to, if any. The caller can act only as that user.
	User string
	// Attributes are what the credential says of its holder. Cedar reads them as tags on the principal.
	Attributes map[string]string
	// TrustedBackend says that the agent's word on which user it acts for is believed, so each has a history.
	TrustedBackend bool
	// APIKey is the agent's own Composio key, if its block has one.
	APIKey string

	// An action must fit every bound: a token's, and that of its agent's block.
	bounds []bound
	// recheck is when an issuer's token must be verified anew.
	recheck time.Time
	// signer is that of the directory which identified the caller.
	signer *Signer
}

type bound struct {
	classes  map[action.Class]bool
	scopes   []string
	accounts []string
	// isUsers says that these rights were given to one user.
	isUsers      bool
	asksHosts    bool
	allowedHosts hosts.Patterns
}

// namePattern leaves the length out, since 64 copies of its classes would add 2 ms to every command's start.
var namePattern = regexp.MustCompile(`^[\pL\pN][\pL\pM\pN._@-]*$`)

// CheckName reports whether name can be an agent's, a session's or an approver's.
func CheckName(kind, name string) error {
	if utf8.RuneCountInString(name) > 64 || !namePattern.MatchString(name) {
		return fmt.Errorf("%s name %q must be 1 to 64 letters, digits or . _ @ -, beginning with a letter or digit",
			kind, name)
	}
	return nil
}

// New returns the capability of an agent that holds rights in a session.
func New(agent, session string, rights Rights) (*Capability, error) {
	if err := CheckName("agent", agent); err != nil {
		return nil, err
	}
	if err := CheckName("session", session); err != nil {
		return nil, err
	}
	if len(rights.Grant) == 0 {
		return nil, fmt.Errorf("agent %q is granted nothing: list its classes with grant, or write grant *", agent)
	}
	b := bound{classes: map[action.Class]bool{}, accounts: rights.Accounts, isUsers: rights.User != ""}
	for _, grant := range rights.Grant {
		classes, err := ExpandGrant(grant)
		if err != nil {
			return nil, err
		}
		for _, class := range classes {
			b.classes[class] = true
		}
	}
	for _, text := range rights.Scope {
		scope, err := NormalizeScope(text)
		if err != nil {
			return nil, err
		}
		b.scopes = append(b.scopes, scope)
	}
	allowed, err := hosts.ParsePatterns(rights.AllowHosts)
	if err != nil {
		return nil, err
	}
	b.asksHosts, b.allowedHosts = rights.AskHosts, allowed
	c := &Capability{Agent: agent, Session: session, bounds: []bound{b}}
	return c.Bind(rights.User, rights.Attributes)
}

// ExpandGrant returns the classes that one word of a grant covers.
func ExpandGrant(grant string) ([]action.Class, error) {
	prefix, wild := strings.CutSuffix(grant, "*")
	wild = wild && (prefix == "" || strings.HasSuffix(prefix, "."))
	classes := slices.DeleteFunc(slices.Clone(action.Classes), func(class action.Class) bool {
		return string(class) != grant && (!wild || !strings.HasPrefix(string(class), prefix))
	})
	if len(classes) == 0 {
		return nil, spelling.Unknown("class", grant, action.Classes)
	}
	return classes, nil
}

// NormalizeScope spells a scope as resources are spelled.
func NormalizeScope(text string) (string, error) {
	scope := strings.TrimSuffix(strings.TrimSuffix(text, "/*"), "/")
	if scope == "*" || strings.HasPrefix(scope, action.Scheme) && !strings.Contains(scope, "*") {
		return scope, nil
	}
	authority, path, hasPath := strings.Cut(scope, "/")
	if target, err := hosts.ParseTarget(authority, 0); err == nil && !hasPath {
		return target.String(), nil
	}
	host, err := hosts.Normalize(authority)
	if err != nil || strings.Contains(path, "*") {
		return "", fmt.Errorf("%q is not a scope: write composio://TOOLKIT[/SLUG], HOST[:PORT] or HOST/PATH", text)
	}
	return host + scope[len(authority):], nil
}

// Check refuses an action whose classes or resource the caller does not hold.
func (c *Capability) Check(a *action.Action) *action.Refusal {
	const fix = "ask the operator to widen this agent's grant or scope"
	for i := range c.bounds {
		b := &c.bounds[i]
		if !b.classes[a.Class] {
			return action.Refuse(action.CapabilityDenied, fix, "agent %s is not granted %s", c.Agent, a.Class)
		}
		for _, class := range a.Also {
			if !b.classes[class] {
				return action.Refuse(action.CapabilityDenied, fix,
					"this call also has the effect %s, which agent %s is not granted", class, c.Agent)
			}
		}
		if !b.covers(a.Resource) {
			return action.Refuse(action.CapabilityDenied, fix, "it is outside the scope of agent %s", c.Agent)
		}
	}
	return nil
}

func (b *bound) covers(resource string) bool {
	for _, scope := range b.scopes {
		rest, under := strings.CutPrefix(resource, scope)
		isPort := under && len(rest) > 1 && rest[0] == ':' && !strings.Contains(resource, "/")
		if scope == "*" || under && (rest == "" || rest[0] == '/') || isPort {
			return true
		}
	}
	return len(b.scopes) == 0
}

// AsksAbout reports whether the credential has a person approve connections to a host.
func (c *Capability) AsksAbout(host string) bool {
	return slices.ContainsFunc(c.bounds, func(b bound) bool { return b.asksHosts && !b.allowedHosts.Match(host) })
}

// Names reports whether the credential lists a host as one that needs no approval.
func (c *Capability) Names(host string) bool {
	return slices.ContainsFunc(c.bounds, func(b bound) bool { return b.asksHosts && b.allowedHosts.Match(host) })
}

// LimitsAccounts reports whether the caller may use only some connected accounts.
func (c *Capability) LimitsAccounts() bool {
	return slices.ContainsFunc(c.bounds, func(b bound) bool { return len(b.accounts) > 0 })
}

// HasAccount reports whether the caller may act through an account.
func (c *Capability) HasAccount(account string) bool {
	return !slices.ContainsFunc(c.bounds, func(b bound) bool {
		return len(b.accounts) > 0 && !slices.Contains(b.accounts, account)
	})
}

// Expired reports whether the caller's token has run out.
func (c *Capability) Expired(now time.Time) bool {
	return c.TokenID != "" && !now.Before(c.Expires)
}

// Stale reports whether the credential must be identified again, because its issuer may have withdrawn its key.
func (c *Capability) Stale(now time.Time) bool { return !c.recheck.IsZero() && now.After(c.recheck) }
