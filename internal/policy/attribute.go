package policy

import "slices"

// attribute is one thing that a rule can read about a request.
type attribute uint8

const (
	attrAgent attribute = iota
	attrResource
	attrClass

	attrSession
	attrTime
	attrHost
	attrToolkit
	attrSlug
	attrUser
	attrAccount
	attrComposioSession
	attrCreator
	attrBatchIndex
	attrBatchSize
	attrFields
	attrRecipients
	attrDomains
	attrChannels
	attrPriorClasses
	attrPriorResources
	attrActionCount
	attrDenyCount
	attrStringArgs
	attrNumberArgs
	attrSetArgs

	attributeCount
	// firstInContext parts Cedar's three variables from the context's attributes.
	firstInContext = attrSession
)

var attributeNames = [attributeCount]string{
	attrAgent: "principal", attrResource: "resource", attrClass: "action",
	attrSession: "session_id", attrTime: "timestamp_ms", attrHost: "host",
	attrToolkit: "composio_toolkit", attrSlug: "composio_tool_slug",
	attrUser: "composio_user_id", attrAccount: "composio_account",
	attrComposioSession: "composio_session_id", attrCreator: "composio_session_creator",
	attrBatchIndex: "composio_batch_index", attrBatchSize: "composio_batch_size", attrFields: "composio_fields",
	attrRecipients: "recipients", attrDomains: "recipient_domains", attrChannels: "channels",
	attrPriorClasses: "prior_action_classes", attrPriorResources: "prior_resources",
	attrActionCount: "action_count", attrDenyCount: "deny_count",
	attrStringArgs: "string_args", attrNumberArgs: "number_args", attrSetArgs: "set_args",
}

func (a attribute) String() string { return attributeNames[a] }

func contextAttribute(name string) (attribute, bool) {
	at := slices.Index(attributeNames[firstInContext:], name)
	return firstInContext + attribute(at), at >= 0
}

// shape is the Cedar type of an attribute, or of its tags.
type shape uint8

const (
	shapeString shape = iota
	shapeNumber
	shapeSet
	shapeEntity
)

func (a attribute) shape() shape {
	switch a {
	case attrAgent, attrResource, attrClass:
		return shapeEntity
	case attrTime, attrBatchIndex, attrBatchSize, attrActionCount, attrDenyCount, attrNumberArgs:
		return shapeNumber
	case attrFields, attrRecipients, attrDomains, attrChannels, attrPriorClasses, attrPriorResources, attrSetArgs:
		return shapeSet
	default:
		return shapeString
	}
}

func (a attribute) isArguments() bool { return argumentAttributes.has(a) }

type attributeSet uint32

const (
	argumentAttributes attributeSet = 1<<attrStringArgs | 1<<attrNumberArgs | 1<<attrSetArgs
	reachAttributes    attributeSet = 1<<attrRecipients | 1<<attrDomains | 1<<attrChannels
	// callAttributes is all that differs between two calls of one tool by one agent.
	callAttributes attributeSet = (1<<attributeCount - 1<<firstInContext) &^ (1<<attrHost | 1<<attrToolkit | 1<<attrSlug)
)

func setOf(attributes ...attribute) (set attributeSet) {
	for _, a := range attributes {
		set |= 1 << a
	}
	return set
}

func (s attributeSet) has(a attribute) bool { return s&(1<<a) != 0 }

func (s attributeSet) names() (names []string) {
	for a := range attributeCount {
		if s.has(a) {
			names = append(names, a.String())
		}
	}
	return names
}

// operand is an attribute or, with a path, one argument.
type operand struct {
	attribute
	path string
}

// value is what an operand holds, in the field for its shape. An entity is its id.
type value struct {
	present bool
	text    string
	number  int64
	// set is sorted.
	set []string
}
