// Package catalogs says what each Composio tool does.
//
// A toolkit has two files. TOOLKIT.json holds the decisions and is all that serving
// needs; File describes it. TOOLKIT.lock holds generated facts for the catalog
// commands. Four built-in toolkits are pinned to a version, and Set.Known adds the
// rest. The built-in catalogs are model-labelled.
package catalogs

import (
	"cmp"
	"crypto/sha256"
	"embed"
	"encoding/hex"
	"fmt"
	"io/fs"
	"iter"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/firma-composio/caddy-firma/internal/pipeline/action"
)

// Builtin holds the files of the toolkits that are compiled in.
//
//go:embed *.json *.lock known/*.json
var Builtin embed.FS

// Source is an operator's catalog file.
type Source struct {
	// Name is the file's name, for errors.
	Name string `json:"name,omitempty"`
	// Text is the file's content.
	Text string `json:"text"`
	// Override lets the file replace a pinned built-in toolkit. Default: false.
	Override bool `json:"override,omitempty"`
}

// Toolkit describes one loaded catalog.
type Toolkit struct {
	Name    string `json:"name"`
	Version string `json:"version"`
	// Source is the operator's file, or empty for a built-in catalog.
	Source string `json:"source,omitempty"`
	// Classified and Unclassified count its tools.
	Classified   int `json:"classified"`
	Unclassified int `json:"unclassified"`
}

// Set is the catalogs in force. It never changes, and is safe for concurrent use.
type Set struct {
	catalogs map[string]*catalog
	tools    map[string]*Tool // those of the catalogs, unclassified ones too
	digest   string
	// option is the value of the tools option, which says what is admitted beyond those catalogs.
	option string
}

var pinned = sync.OnceValues(func() (map[string]*catalog, error) {
	files, _ := fs.Glob(Builtin, "*.json") // the pattern is valid
	byName := map[string]*catalog{}
	for _, file := range files {
		c, err := compileBuiltin(file)
		if err != nil {
			return nil, err
		}
		byName[c.Name] = c
	}
	return byName, nil
})

// Load returns the pinned built-in catalogs together with an operator's.
func Load(extra ...Source) (*Set, error) {
	builtin, err := pinned()
	if err != nil {
		return nil, err
	}
	s := &Set{catalogs: maps.Clone(builtin), tools: map[string]*Tool{}, option: ToolsPinned}
	for _, source := range extra {
		c, err := compile(source)
		if err != nil {
			return nil, err
		}
		switch earlier := s.catalogs[c.Name]; {
		case earlier != nil && !earlier.isBuiltin():
			return nil, c.text.errorAt("/toolkit", fmt.Errorf("toolkit %q is also in %s", c.Name, earlier.Source))
		case earlier != nil && !source.Override:
			return nil, c.text.errorAt("/toolkit",
				fmt.Errorf(`toolkit %q is built in at %s: add "override" to replace it`, c.Name, earlier.Version))
		}
		s.catalogs[c.Name] = c
	}
	digest := sha256.New()
	for _, name := range slices.Sorted(maps.Keys(s.catalogs)) {
		digest.Write(s.catalogs[name].digest[:])
		for _, tool := range s.catalogs[name].tools {
			if other := s.tools[tool.Slug]; other != nil {
				if s.catalogs[name].isBuiltin() { // blame the file that the operator can change
					tool, other = other, tool
				}
				return nil, s.catalogs[tool.Toolkit].text.errorAt("/tools/"+tool.Slug,
					fmt.Errorf("tool %s is also in toolkit %q", tool.Slug, other.Toolkit))
			}
			s.tools[tool.Slug] = tool
		}
	}
	s.digest = hex.EncodeToString(digest.Sum(nil)[:8])
	return s, nil
}

// Tool returns the tool with exactly this slug, or nil if it is unknown or unclassified.
func (s *Set) Tool(slug string) *Tool {
	if tool := s.tools[slug]; tool != nil {
		if tool.Class == "" {
			return nil
		}
		return tool
	}
	if c := unpinnedFor(slug); s.admits(c) {
		return c.parsed().bySlug[slug]
	}
	return nil
}

// ToolsOf yields the classified tools of each toolkit in turn, and parses no other. A toolkit's
// pinned tools come first. The toolkit composio has a tool for each of Composio's own routes.
func (s *Set) ToolsOf(toolkits ...string) iter.Seq[*Tool] {
	return func(yield func(*Tool) bool) {
		for _, toolkit := range toolkits {
			var tools []*Tool
			if toolkit == action.LifecycleToolkit {
				tools = routes.tools
			} else if c := s.catalogs[toolkit]; c != nil {
				tools = c.tools
			}
			if c := unpinnedNamed(toolkit); s.admits(c) {
				tools = slices.Concat(tools, c.parsed().tools)
			}
			for _, tool := range tools {
				// An operator's catalog can take a slug from an unpinned one.
				if own := s.tools[tool.Slug]; (own == nil || own == tool) && tool.Class != "" && !yield(tool) {
					return
				}
			}
		}
	}
}

// Tools yields the classified tools, sorted by slug. On a Known set it parses every catalog: prefer ToolsOf.
func (s *Set) Tools() iter.Seq[*Tool] {
	bySlug := func(a, b *Tool) int { return cmp.Compare(a.Slug, b.Slug) }
	return slices.Values(slices.SortedFunc(s.ToolsOf(s.ToolkitNames()...), bySlug))
}

// ToolkitNames returns the names of all the set's toolkits, sorted. It parses none of them.
func (s *Set) ToolkitNames() []string {
	names := slices.Sorted(maps.Keys(s.catalogs))
	if s.AnyVersion() {
		return action.Union(names, BuiltinNames())
	}
	return names
}

// Toolkits returns the toolkits that have a pin, sorted by name.
func (s *Set) Toolkits() []Toolkit {
	toolkits := make([]Toolkit, 0, len(s.catalogs))
	for _, name := range slices.Sorted(maps.Keys(s.catalogs)) {
		toolkits = append(toolkits, s.catalogs[name].Toolkit)
	}
	return toolkits
}

// Digest identifies the catalogs' text, whatever its line endings and encoding, in 16 hex digits.
func (s *Set) Digest() string { return s.digest }

// VersionVariable names the environment variable that makes Composio's SDKs ask for a toolkit's pin.
func VersionVariable(toolkit string) string {
	return "COMPOSIO_TOOLKIT_VERSION_" + strings.ToUpper(toolkit)
}
