package console

import (
	"fmt"
	"slices"

	"github.com/firma-composio/caddy-firma/internal/approval"
	"github.com/firma-composio/caddy-firma/internal/pipeline/action"
)

// Role is what someone may do in the console. Each includes those before it.
type Role uint8

// The roles.
const (
	NoRole Role = iota
	// Viewer reads the log and the policy, and sees that requests are held, but not their arguments.
	Viewer
	// Approver also reads and decides held requests.
	Approver
	// Operator also controls the proxy.
	Operator
)

func (r Role) String() string { return [...]string{"none", "viewer", "approver", "operator"}[r] }

// Everyone stands in People for all whom the web server has authenticated.
const Everyone = "*"

// People gives the role of each name.
type People map[string]Role

const maxPersonName = 256

// CheckPerson refuses a name under which decisions could not be told apart in the log.
func CheckPerson(name string) error {
	switch {
	case slices.Contains([]string{approval.Operator, approval.LinkHolder, tokenHolder}, name):
		return fmt.Errorf("the name %q stands for a token in the log: choose another", name)
	case !action.IsLine(name, maxPersonName):
		return fmt.Errorf("a person's name is 1 to %d bytes of text", maxPersonName)
	}
	return nil
}

func (p People) roleOf(person string) Role {
	if CheckPerson(person) != nil {
		return NoRole
	}
	return max(p[person], p[Everyone])
}
