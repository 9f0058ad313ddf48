package catalogs

import (
	"bytes"
	"crypto/sha256"
	"maps"
	"slices"

	"github.com/firma-composio/caddy-firma/internal/composio/arguments"
	"github.com/firma-composio/caddy-firma/internal/pipeline/action"
)

// Tool is one classified tool.
type Tool struct {
	Slug, Toolkit string
	// Version is the pin. It is empty for the tools that only a Known set has.
	Version string
	// Resource is composio://toolkit/SLUG.
	Resource string
	Class    action.Class

	// Rules give the effects and the reach of a call.
	*arguments.Rules
	entry *Entry
}

// Action returns the action of calling the tool with these arguments.
func (t *Tool) Action(arguments action.Arguments) action.Action {
	return action.Action{
		Class: t.Class, Also: t.Effects(arguments), Resource: t.Resource, Toolkit: t.Toolkit, Slug: t.Slug,
		Size: 1, Arguments: arguments, Tool: t,
	}
}

// ArgumentNames returns the tool's top-level arguments and their aliases, sorted. It returns
// nil unless the catalog says that they are all. Each may be sent in any case, with or without _ and -.
func (t *Tool) ArgumentNames() []string {
	if !t.entry.Complete {
		return nil
	}
	return append([]string{}, t.entry.Names()...)
}

// Takes reports whether the catalog lists a top-level argument of this name.
func (t *Tool) Takes(name string) bool { return slices.Contains(t.entry.Names(), name) }

// Aliases returns the other names of a top-level argument, sorted. The name may be an alias itself, in any spelling.
func (t *Tool) Aliases(name string) []string {
	isName := func(other string) bool { return arguments.SameKey([]byte(name), other) }
	argument := name
	for alias, standsFor := range t.entry.Aliases {
		if isName(alias) {
			argument = standsFor
		}
	}
	var names []string
	for alias, standsFor := range t.entry.Aliases {
		if arguments.SameKey([]byte(argument), standsFor) {
			names = append(names, alias, standsFor)
		}
	}
	return slices.DeleteFunc(action.Union(names), isName)
}

// Lessons say what the tool's results teach. The caller must not change them.
func (t *Tool) Lessons() []arguments.Lesson { return t.entry.Learn }

// Stored says which draft, event or channel the tool acts on. It is nil for most tools.
func (t *Tool) Stored() *arguments.Stored { return t.entry.Stored }

// reaching lists the classes that send, forward or share.
var reaching = []action.Class{
	action.ExternalSend, "communication.internal.send", "communication.external.filter",
	action.PermissionChange, "web.fetch", action.ToolUnknown,
}

func (e *Entry) rules() *arguments.Rules {
	var names []string
	if e.Arguments != nil {
		names = append([]string{}, e.Names()...)
	}
	return arguments.NewRules(e.Effects, e.targets(), names)
}

// targets returns the entry's reach. Where it has none, whatever sends or shares may reach anyone.
func (e *Entry) targets() []arguments.Target {
	if e.Reach != nil {
		return e.Reach
	}
	var targets []arguments.Target
	for _, effect := range append([]arguments.Effect{{Class: e.Class}}, e.Effects...) {
		if slices.Contains(reaching, effect.Class) {
			targets = append(targets,
				arguments.Target{As: arguments.Address, Condition: effect.Condition},
				arguments.Target{As: arguments.Channel, Condition: effect.Condition})
		}
	}
	return targets
}

// catalog is a File made ready for serving.
type catalog struct {
	Toolkit
	tools  []*Tool // sorted by slug; an unclassified one has no class
	bySlug map[string]*Tool
	text   document
	digest [sha256.Size]byte
}

func (c *catalog) isBuiltin() bool { return c.Source == "" }

func newCatalog(file *File) *catalog {
	c := &catalog{Toolkit: Toolkit{Name: file.Toolkit, Version: file.Version}, bySlug: map[string]*Tool{}}
	for _, slug := range slices.Sorted(maps.Keys(file.Tools)) {
		entry := file.Tools[slug]
		tool := &Tool{
			Slug: slug, Toolkit: file.Toolkit, Version: file.Version, Resource: action.Resource(file.Toolkit, slug),
			Class: entry.Class, Rules: entry.rules(), entry: entry,
		}
		if tool.Class == "" {
			c.Unclassified++
		} else {
			c.Classified++
		}
		c.tools, c.bySlug[slug] = append(c.tools, tool), tool
	}
	return c
}

func compile(source Source) (*catalog, error) {
	file, err := Parse(source.Name, []byte(source.Text))
	if err != nil {
		return nil, err
	}
	c := newCatalog(file)
	c.Source, c.text = file.text.name, file.text
	c.digest = digestOf(file.text.bytes)
	return c, nil
}

func compileBuiltin(name string) (*catalog, error) {
	text, _ := Builtin.ReadFile(name) // it was listed
	c, err := compile(Source{Name: name, Text: string(text)})
	if err == nil {
		c.Source, c.text = "", document{} // no later error is about this file
	}
	return c, err
}

func digestOf(text []byte) [sha256.Size]byte {
	return sha256.Sum256(bytes.ReplaceAll(text, []byte("\r"), nil))
}
