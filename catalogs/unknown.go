package catalogs

import (
	"regexp"
	"slices"
	"strings"

	"github.com/firma-composio/caddy-firma/internal/composio/arguments"
	"github.com/firma-composio/caddy-firma/internal/pipeline/action"
)

const (
	// UnknownToolkit stands in for a toolkit that has no catalog.
	UnknownToolkit = "unknown"
	// RawCallSlug stands for a raw API call.
	RawCallSlug = "COMPOSIO_PROXY_EXECUTE"
	// MetaPrefix begins the slugs of Composio's meta tools, and also those of the toolkit composio_search.
	MetaPrefix = "COMPOSIO_"
)

// RemoteSlugs are the workbench and the shell, which run code on Composio's side.
var RemoteSlugs = []string{"COMPOSIO_REMOTE_BASH_TOOL", "COMPOSIO_REMOTE_WORKBENCH"}

// plainSlug keeps another spelling of a known tool from being judged as an unknown one.
var plainSlug = regexp.MustCompile(`^[A-Z0-9_]{1,200}$`)

// Resolve is Tool, with a placeholder for a slug that no catalog classifies if the set admits those.
// The placeholder belongs to the toolkit whose name begins the slug, so that rules on that toolkit cover it.
func (s *Set) Resolve(slug string) *Tool {
	switch tool := s.Tool(slug); {
	case tool != nil || !s.AdmitsUnknown():
		return tool
	case slices.Contains(RemoteSlugs, slug):
		return placeholder(action.LifecycleToolkit, slug, remoteCode)
	case strings.HasPrefix(slug, MetaPrefix) || !plainSlug.MatchString(slug):
		return nil
	}
	return placeholder(s.orUnknown(s.ToolkitOf(slug)), slug, unexplained)
}

// RawCall returns the placeholder for a raw API call through a toolkit's account. The toolkit may be empty.
func (s *Set) RawCall(toolkit string) *Tool {
	return placeholder(s.orUnknown(strings.ToLower(toolkit)), RawCallSlug, unexplained)
}

// Placeholders returns the workbench, the shell and each toolkit's raw call, if the set admits them.
// A toolkit's unknown tools fare as its raw call does, unless a rule names one.
func (s *Set) Placeholders() (tools []*Tool) {
	if !s.AdmitsUnknown() {
		return nil
	}
	for _, slug := range RemoteSlugs {
		tools = append(tools, s.Resolve(slug))
	}
	for _, toolkit := range append(s.ToolkitNames(), UnknownToolkit) {
		tools = append(tools, s.RawCall(toolkit))
	}
	return tools
}

// Unclassified reports whether a catalog lists the tool without a class.
func (s *Set) Unclassified(slug string) bool {
	return s.tools[slug] != nil && s.tools[slug].Class == ""
}

func (s *Set) orUnknown(toolkit string) string {
	if s.catalogs[toolkit] == nil && unpinnedNamed(toolkit) == nil {
		return UnknownToolkit
	}
	return toolkit
}

var (
	unexplained = template(&Entry{Class: action.ToolUnknown})
	remoteCode  = template(&Entry{Class: "system.execute", Effects: []arguments.Effect{{Class: action.ToolUnknown}}})
)

func template(entry *Entry) Tool { return Tool{Class: entry.Class, Rules: entry.rules(), entry: entry} }

func placeholder(toolkit, slug string, tool Tool) *Tool {
	tool.Toolkit, tool.Slug = toolkit, slug
	tool.Resource = action.Resource(toolkit, slug)
	return &tool
}
