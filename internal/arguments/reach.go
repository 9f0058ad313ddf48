package arguments

import (
	"errors"
	"slices"

	"github.com/firma-composio/caddy-firma/internal/action"
	"github.com/firma-composio/caddy-firma/internal/jsontree"
	"github.com/firma-composio/caddy-firma/internal/suggest"
)

// Kind says how a value names someone.
type Kind string

// The kinds. User fills the recipients, Channel the channels, and the others the recipients and their domains.
const (
	Address  Kind = "address"   // mail addresses, as in a To header
	Guest    Kind = "guest"     // the same, or an object with an email
	Calendar Kind = "calendar"  // "primary", or a calendar's address
	ACLScope Kind = "acl_scope" // {"type": "user", "value": "a@example.com"}
	ACLRule  Kind = "acl_rule"  // user:a@example.com
	Host     Kind = "host"      // a server's name
	URL      Kind = "url"       // a web address
	User     Kind = "user"      // ids of chat users
	Channel  Kind = "channel"   // ids or names of chat channels
)

var kinds = []Kind{Address, Guest, Calendar, ACLScope, ACLRule, Host, URL, User, Channel}

// Target is one way in which a tool reaches people. It applies when its condition holds.
type Target struct {
	As Kind `json:"as"`
	// Paths are the arguments that name them. With none, they cannot be told.
	Paths []Path `json:"paths,omitempty"`
	// Required means that with all of the paths left out, someone unseen may be reached.
	Required  bool `json:"required,omitzero"`
	Condition `json:",inline"`
}

// Validate reports a target that could not be read.
func (t *Target) Validate() error {
	if !slices.Contains(kinds, t.As) {
		return suggest.Unknown("kind", string(t.As), kinds)
	}
	if t.Required && len(t.Paths) == 0 {
		return errors.New(`"required" needs "paths"`)
	}
	for _, path := range t.Paths {
		if err := path.Validate(); err != nil {
			return err
		}
	}
	return t.Condition.Validate()
}

// maxNames bounds the work that one call can cause. Past it, the rest are unknown.
const maxNames = 10_000

// Reach returns whom these arguments reach.
func Reach(targets []Target, known Names, arguments action.Arguments) action.Reach {
	var found audience
	anyone := isOpaque(arguments) || known.hasStranger(arguments.JSON)
	for i := range targets {
		target := &targets[i]
		if anyone {
			found.addUnknown(target.As)
		}
		if target.holds(arguments.JSON) {
			found.addTarget(target, arguments.JSON)
		}
	}
	return action.Reach{Recipients: sorted(found.recipients), Domains: sorted(found.domains), Channels: sorted(found.channels)}
}

func sorted(names []string) []string {
	slices.Sort(names)
	return slices.Compact(names)
}

// audience collects names. Its add methods that return a bool report whether they understood the value.
type audience struct {
	recipients, domains, channels []string
	spent                         int
}

// spend counts one more value or list item, and reports whether it may be read.
func (a *audience) spend() bool {
	a.spent++
	return a.spent <= maxNames
}

func (a *audience) addTarget(target *Target, arguments jsontree.Value) {
	understood, named := len(target.Paths) > 0, false
	for _, path := range target.Paths {
		seen := path.each(arguments, func(v jsontree.Value) {
			understood = a.spend() && a.add(target.As, v) && understood
		})
		understood = understood && !seen.unclear
		named = named || !seen.missing
	}
	if !understood || (target.Required && !named) {
		a.addUnknown(target.As)
	}
}

func (a *audience) addUnknown(kind Kind) {
	switch kind {
	case Channel:
		a.channels = append(a.channels, action.Unknown)
	case User:
		a.recipients = append(a.recipients, action.Unknown)
	default:
		a.addMailbox(action.Unknown, action.Unknown)
	}
}

func (a *audience) add(kind Kind, v jsontree.Value) bool {
	switch {
	case v.Kind() == jsontree.Object && kind == Guest:
		return a.addGuest(v)
	case v.Kind() == jsontree.Object && kind == ACLScope:
		return a.addScope(v)
	case v.Kind() != jsontree.String:
		return false
	}
	text := v.Text()
	switch kind {
	case Address, Guest:
		return a.addAddresses(text)
	case Calendar:
		return text == "primary" || a.addAddresses(text)
	case ACLRule:
		return a.addRule(text)
	case Host:
		return a.addDomain(text)
	case URL:
		return a.addURL(text)
	case User:
		return a.addChatNames(&a.recipients, text)
	case Channel:
		return a.addChatNames(&a.channels, text)
	default:
		return false
	}
}
