package catalogs

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/firma-composio/caddy-firma/internal/composio/arguments"
	"github.com/firma-composio/caddy-firma/internal/pipeline/action"
	"github.com/firma-composio/caddy-firma/internal/spelling"
)

// routes has a tool for each slug that stands for one of Composio's own routes, since
// rules, scopes and the policy tools name those as they do any tool. No call resolves to one.
var routes = func() *catalog {
	file := File{Toolkit: action.LifecycleToolkit, Tools: map[string]*Entry{}}
	for slug, class := range action.Lifecycle {
		file.Tools[slug] = &Entry{Class: class, Reach: []arguments.Target{}}
	}
	return newCatalog(&file)
}()

// Named returns the classified tool or the route with this slug, or nil.
func (s *Set) Named(slug string) *Tool { return cmp.Or(routes.bySlug[slug], s.Tool(slug)) }

// NamedToolkits returns the toolkits that an action can belong to.
func (s *Set) NamedToolkits() []string {
	names := append([]string{action.LifecycleToolkit}, s.ToolkitNames()...)
	if s.AdmitsUnknown() {
		names = append(names, UnknownToolkit)
	}
	return names
}

// Slugs returns the slugs that ToolsOf yields.
func (s *Set) Slugs(toolkits ...string) (slugs []string) {
	for tool := range s.ToolsOf(toolkits...) {
		slugs = append(slugs, tool.Slug)
	}
	return slugs
}

// ResolveResource returns the tool, route or placeholder whose calls have exactly this resource, or nil.
func (s *Set) ResolveResource(resource string) *Tool {
	toolkit, slug, _ := strings.Cut(strings.TrimPrefix(resource, action.Scheme), "/")
	tool := cmp.Or(routes.bySlug[slug], s.Resolve(slug))
	if slug == RawCallSlug && s.AdmitsUnknown() {
		tool = s.RawCall(toolkit)
	}
	if tool == nil || tool.Resource != resource {
		return nil
	}
	return tool
}

// CanName reports whether a rule or a scope may name the resource. An unknown slug
// of a known toolkit may not be named, since that is far more often a misspelling.
func (s *Set) CanName(resource string) bool {
	tool := s.ResolveResource(resource)
	return tool != nil &&
		(tool.entry != unexplained.entry || tool.Toolkit == UnknownToolkit || tool.Slug == RawCallSlug)
}

// CheckNamedToolkit returns an error unless an action can belong to the toolkit.
func (s *Set) CheckNamedToolkit(name string) error {
	if toolkits := s.NamedToolkits(); !slices.Contains(toolkits, name) {
		return cmp.Or(s.CheckPinned(name), spelling.Unknown("toolkit", name, toolkits))
	}
	return nil
}

// UnknownTool returns the error for a slug that is not among those of the toolkits.
func (s *Set) UnknownTool(slug string, toolkits ...string) error {
	return cmp.Or(s.CheckPinned(slug), spelling.Unknown("tool", slug, s.Slugs(toolkits...)))
}

// CheckPinned returns an error for a slug or a toolkit that is built in, and that the set leaves out.
func (s *Set) CheckPinned(name string) error {
	known := s.Known()
	if s.Tool(name) == nil && known.Tool(name) != nil ||
		!slices.Contains(s.ToolkitNames(), name) && slices.Contains(known.ToolkitNames(), name) {
		return fmt.Errorf("%s is built in but not pinned: admit it with `tools known`", name)
	}
	return nil
}
