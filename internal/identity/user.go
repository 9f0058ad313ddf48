package identity

import (
	"cmp"
	"fmt"
	"maps"
	"strings"

	"github.com/firma-composio/caddy-firma/internal/pipeline/action"
)

// CheckUser reports whether id can be the user of a credential.
func CheckUser(id string) error {
	// Composio's listings split their filters at commas, and a server may trim what it reads.
	if !action.IsPlainID(id) || strings.Contains(id, ",") {
		return fmt.Errorf("a user's id must be one line of 1 to %d bytes, without a comma or spaces around it",
			action.MaxSelector)
	}
	return nil
}

func checkAttribute(name, value string) error {
	if err := CheckName("attribute", name); err != nil {
		return err
	}
	if !action.IsLine(value, action.MaxSelector) {
		return fmt.Errorf("the value of attribute %q must be one line of 1 to %d bytes", name, action.MaxSelector)
	}
	return nil
}

// AddAttribute adds an attribute that is written as NAME=VALUE.
func (r *Rights) AddAttribute(pair string) error {
	name, value, ok := strings.Cut(pair, "=")
	if !ok {
		return fmt.Errorf("%q is not an attribute: write NAME=VALUE, like domain=example.com", pair)
	}
	if _, twice := r.Attributes[name]; twice {
		return fmt.Errorf("attribute %q is given twice", name)
	}
	if r.Attributes == nil {
		r.Attributes = map[string]string{}
	}
	r.Attributes[name] = value
	return checkAttribute(name, value)
}

// Bind returns the capability of a credential for the same agent that also has this user and these
// attributes. Either may be empty. Neither may contradict what c has.
func (c *Capability) Bind(user string, attributes map[string]string) (*Capability, error) {
	if user != "" {
		if err := CheckUser(user); err != nil {
			return nil, err
		}
		if c.User != "" && c.User != user {
			return nil, fmt.Errorf("agent %s is bound to another user by its block", c.Agent)
		}
	}
	bound := *c
	bound.User, bound.Attributes = cmp.Or(user, c.User), maps.Clone(c.Attributes)
	for name, value := range attributes {
		if err := checkAttribute(name, value); err != nil {
			return nil, err
		}
		if set, ok := c.Attributes[name]; ok && set != value {
			return nil, fmt.Errorf("the block of agent %s gives attribute %q another value", c.Agent, name)
		}
		if bound.Attributes == nil {
			bound.Attributes = map[string]string{}
		}
		bound.Attributes[name] = value
	}
	return &bound, nil
}

// UserSession names the history of one of an agent's users. No token's session can have such a name.
func UserSession(user string) string { return userPrefix + user }

const userPrefix = "user:"

// CheckSession reports whether session names a history, and returns its user if it is a user's.
func CheckSession(session string) (user string, err error) {
	if user, ok := strings.CutPrefix(session, userPrefix); ok {
		return user, CheckUser(user)
	}
	return "", CheckName("session", session)
}

// OwnsAccount reports whether whoever bound the credential to its user also listed the account, and so vouched for it.
func (c *Capability) OwnsAccount(account string) bool {
	for _, b := range c.bounds {
		if b.isUsers && len(b.accounts) > 0 {
			return c.HasAccount(account)
		}
	}
	return false
}
