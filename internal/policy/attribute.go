package policy

import (
	"net"
	"slices"
	"strings"

	"github.com/cedar-policy/cedar-go/types"

	"github.com/firma-composio/caddy-firma/catalogs"
	"github.com/firma-composio/caddy-firma/internal/pipeline/action"
)

// Attribute is one thing that a rule can read: principal, action, resource, or a field of the context.
type Attribute struct {
	Name   string
	Origin Origin
	// entity is the type of principal, action or resource. It is empty for a field of the context.
	entity types.EntityType
	// value returns nil when the attribute is absent.
	value func(*Input) types.Value
	// tag answers hasTag and getTag. It returns nil when the tag is absent.
	tag func(in *Input, path string) (types.Value, cause)
	// check refuses, at load, a string that the attribute can never equal or contain.
	check func(tools *catalogs.Set, literal string) error
}

// Origin is a set of the places that values come from. Serving fetches only what the
// rules read, and analysis treats an origin as unknown unless it was told otherwise.
type Origin uint32

// Has reports whether the two sets share an origin.
func (o Origin) Has(other Origin) bool { return o&other != 0 }

// The origins.
const (
	FromAgent Origin = 1 << iota
	FromTool
	FromHost
	FromCapability
	FromClock
	FromBatch
	FromUser
	FromAccount
	FromSessionID
	FromCreator
	FromFields
	// FromReach is for sets that stay empty if they are empty even for unreadable arguments.
	FromReach
	FromSeen
	FromCounts
	FromArguments
	// FromFindings is what the inspectors find, and FromAudience who is outside home.
	FromFindings
	FromSignIn
	FromAudience
	FromAttributes
	FromVisits

	FromHistory = FromSeen | FromCounts
	// FromComposioSession is what is remembered of a Composio session.
	FromComposioSession = FromUser | FromAccount | FromCreator
)

// The attributes that code outside the table refers to.
var (
	Principal = AttributeNamed("principal")
	Resource  = AttributeNamed("resource")
	Toolkit   = AttributeNamed("composio_toolkit")
	Slug      = AttributeNamed("composio_tool_slug")
	tags      = AttributeNamed("attributes")
	class     = AttributeNamed("action")
)

// Attributes lists all that a rule can read. To add one, add a row here and a line to the schema.
var Attributes = []*Attribute{
	{Name: "principal", Origin: FromAgent, entity: typeAgent,
		value: func(in *Input) types.Value { return uid(typeAgent, in.Agent) }},
	// The principal's tags have a row of their own, since analysis can know the agent and not them.
	{Name: "attributes", Origin: FromAttributes, entity: typeAgent,
		tag: func(in *Input, name string) (types.Value, cause) { return optional(in.Attributes[name]), noCause }},
	{Name: "resource", Origin: FromTool, entity: typeResource,
		value: func(in *Input) types.Value { return uid(typeResource, in.Action.Resource) }},
	{Name: "action", Origin: FromTool, entity: typeAction,
		value: func(in *Input) types.Value { return uid(typeAction, in.class) }},

	{Name: "session_id", Origin: FromCapability,
		value: func(in *Input) types.Value { return types.String(in.Session) }},
	{Name: "timestamp_ms", Origin: FromClock,
		value: func(in *Input) types.Value { return types.Long(in.Time.UnixMilli()) }},
	{Name: "now", Origin: FromClock,
		value: func(in *Input) types.Value { return types.NewDatetime(in.Time) }},
	{Name: "local_hour", Origin: FromClock,
		value: func(in *Input) types.Value { return types.Long(in.localTime().Hour()) }},
	{Name: "local_weekday", Origin: FromClock, check: checkWeekday,
		value: func(in *Input) types.Value { return types.String(weekdays[in.localTime().Weekday()]) }},
	{Name: "host", Origin: FromHost, check: checkHost,
		value: func(in *Input) types.Value { return optional(HostOf(in.Action)) }},

	{Name: "composio_toolkit", Origin: FromTool, check: (*catalogs.Set).CheckNamedToolkit,
		value: func(in *Input) types.Value { return optional(in.Action.Toolkit) }},
	{Name: "composio_tool_slug", Origin: FromTool, check: checkSlug,
		value: func(in *Input) types.Value { return optional(in.Action.Slug) }},
	{Name: "composio_user_id", Origin: FromUser,
		value: func(in *Input) types.Value {
			if !in.Action.IsComposio() { // a permit for a user's tools must not open that user's tunnels too
				return nil
			}
			return optional(in.Action.User)
		}},
	{Name: "composio_account", Origin: FromAccount,
		value: func(in *Input) types.Value { return optional(in.Action.Account) }},
	{Name: "composio_session_id", Origin: FromSessionID,
		value: func(in *Input) types.Value { return optional(in.Action.Session) }},
	{Name: "composio_session_creator", Origin: FromCreator,
		value: func(in *Input) types.Value { return optional(in.Action.SessionCreator) }},
	{Name: "composio_own_session", Origin: FromCreator,
		value: func(in *Input) types.Value {
			return types.Boolean(in.Agent != "" && in.Agent == in.Action.SessionCreator)
		}},
	{Name: "composio_own_sign_in", Origin: FromSignIn,
		value: func(in *Input) types.Value { return types.Boolean(in.Action.OwnSignIn) }},
	{Name: "composio_batch_index", Origin: FromBatch,
		value: func(in *Input) types.Value { return types.Long(in.Action.Index) }},
	{Name: "composio_batch_size", Origin: FromBatch,
		value: func(in *Input) types.Value { return types.Long(max(in.Action.Size, 1)) }},
	{Name: "composio_fields", Origin: FromFields, check: lowerCaseWithout("experimental."),
		value: func(in *Input) types.Value { return setOf(in.Action.Fields) }},

	{Name: "recipients", Origin: FromReach, check: checkRecipient,
		value: func(in *Input) types.Value { return setOf(in.reach().Recipients) }},
	{Name: "recipient_domains", Origin: FromReach, check: checkDomain,
		value: func(in *Input) types.Value { return setOf(in.reach().Domains) }},
	{Name: "channels", Origin: FromReach, check: lowerCaseWithout("#"),
		value: func(in *Input) types.Value { return setOf(in.reach().Channels) }},

	{Name: "findings", Origin: FromFindings,
		value: func(in *Input) types.Value { return setOf(in.Action.Findings) }},
	{Name: "link_hosts", Origin: FromFindings, check: checkDomain,
		value: func(in *Input) types.Value { return setOf(in.Action.LinkHosts) }},
	{Name: "outside_recipients", Origin: FromAudience, check: checkRecipient,
		value: func(in *Input) types.Value { return setOf(in.outside()) }},

	{Name: "prior_action_classes", Origin: FromSeen, check: checkPriorClass,
		value: func(in *Input) types.Value { return setOf(in.seen().Classes) }},
	{Name: "prior_resources", Origin: FromSeen, check: checkPriorResource,
		value: func(in *Input) types.Value { return in.seen().ResourceSet() }},
	{Name: "prior_hosts", Origin: FromVisits, check: checkHost,
		value: func(in *Input) types.Value {
			if in.Action.PriorHosts == nil {
				return nil
			}
			return setOf(in.Action.PriorHosts)
		}},
	{Name: "action_count", Origin: FromCounts,
		value: func(in *Input) types.Value { return types.Long(in.History.Actions) }},
	{Name: "deny_count", Origin: FromCounts,
		value: func(in *Input) types.Value { return types.Long(in.History.Denials) }},

	{Name: "string_args", Origin: FromArguments, tag: (*Input).stringArgument},
	{Name: "number_args", Origin: FromArguments, tag: (*Input).numberArgument},
	{Name: "set_args", Origin: FromArguments, tag: (*Input).setArgument},
}

// AttributeNamed returns the attribute with that name, or nil.
func AttributeNamed(name string) *Attribute {
	if at := slices.IndexFunc(Attributes, func(a *Attribute) bool { return a.Name == name }); at >= 0 {
		return Attributes[at]
	}
	return nil
}

func (a *Attribute) inContext() bool { return a.entity == "" }

// Operand is an attribute or, with a path, one of its tags.
type Operand struct {
	*Attribute
	Path string
}

func optional(text string) types.Value {
	if text == "" {
		return nil
	}
	return types.String(text)
}

func setOf[S ~string](texts []S) types.Set {
	var members []types.Value
	for _, text := range texts {
		members = append(members, types.String(text))
	}
	return types.NewSet(members...)
}

// HostOf returns the host of a tunnel or mapped request, and "" for a Composio action.
func HostOf(a *action.Action) string {
	if a.IsComposio() {
		return ""
	}
	host, _, _ := strings.Cut(a.Resource, "/")
	return strings.TrimSuffix(strings.Trim(withoutPort(host), "[]"), ".")
}

func withoutPort(address string) string {
	if host, _, err := net.SplitHostPort(address); err == nil {
		return host
	}
	return address
}
