package catalogs

import (
	"crypto/sha256"
	"encoding/hex"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/firma-composio/caddy-firma/internal/spelling"
)

// KnownFolder is where Builtin has the catalogs that pin no version. For a pinned toolkit it has the newer tools.
const KnownFolder = "known"

// unpinnedCatalog is a catalog in KnownFolder. It is parsed on its first use.
type unpinnedCatalog struct {
	toolkit, file string
	parsed        func() *catalog
}

// unpinned has those catalogs by their names in upper case.
// Every slug begins with its toolkit's name, so a call needs only that one.
var unpinned = sync.OnceValue(func() map[string]*unpinnedCatalog {
	files, _ := fs.Glob(Builtin, KnownFolder+"/*.json") // the pattern is valid
	byPrefix := make(map[string]*unpinnedCatalog, len(files))
	for _, file := range files {
		name := strings.TrimSuffix(path.Base(file), ".json")
		byPrefix[strings.ToUpper(name)] = &unpinnedCatalog{name, file, sync.OnceValue(func() *catalog {
			c, err := compileBuiltin(file)
			if err != nil {
				return new(catalog) // a test rules this out
			}
			for _, tool := range c.tools {
				tool.Version = ""
			}
			return c
		})}
	}
	return byPrefix
})

// unpinnedNamed returns a toolkit's catalog, or nil.
func unpinnedNamed(toolkit string) *unpinnedCatalog {
	if c := unpinned()[strings.ToUpper(toolkit)]; c != nil && c.toolkit == toolkit {
		return c
	}
	return nil
}

// maxPrefix is longer than the name of any built-in toolkit.
const maxPrefix = 32

// unpinnedFor returns the catalog whose name begins the slug, or nil. No such name begins another.
func unpinnedFor(slug string) (c *unpinnedCatalog) {
	for i := 1; i < min(len(slug), maxPrefix) && c == nil; i++ {
		if slug[i] == '_' {
			c = unpinned()[slug[:i]]
		}
	}
	return c
}

// admits reports whether the set has the tools of an unpinned catalog.
// An operator's catalog replaces the built-in one of its toolkit whole.
func (s *Set) admits(c *unpinnedCatalog) bool {
	return c != nil && s.AnyVersion() && (s.catalogs[c.toolkit] == nil || s.catalogs[c.toolkit].isBuiltin())
}

// BuiltinNames returns the names of all the built-in toolkits, pinned or not, sorted.
func BuiltinNames() (names []string) {
	for _, c := range unpinned() {
		names = append(names, c.toolkit)
	}
	slices.Sort(names)
	return names
}

var unpinnedDigest = sync.OnceValue(func() []byte {
	digest := sha256.New()
	for _, prefix := range slices.Sorted(maps.Keys(unpinned())) {
		text, _ := Builtin.ReadFile(unpinned()[prefix].file) // it was listed
		sum := digestOf(text)
		digest.Write(sum[:])
	}
	return digest.Sum(nil)
})

// The values of the tools option, from the narrowest to the widest.
const (
	ToolsPinned = "pinned"
	ToolsKnown  = "known"
	ToolsAny    = "any"
)

// ToolsValues lists them.
var ToolsValues = []string{ToolsPinned, ToolsKnown, ToolsAny}

// For returns the set that a value of the tools option admits. No value means ToolsPinned.
func (s *Set) For(tools string) (*Set, error) {
	switch tools {
	case "", ToolsPinned:
		return s, nil
	case ToolsKnown, ToolsAny:
		wide := *s.Known()
		wide.option = tools
		return &wide, nil
	}
	return nil, spelling.Unknown("tools value", tools, ToolsValues)
}

// Known returns the set with every built-in toolkit added, for use at any version.
func (s *Set) Known() *Set {
	if s.AnyVersion() {
		return s
	}
	sum := sha256.Sum256(append([]byte(s.digest), unpinnedDigest()...))
	return &Set{catalogs: s.catalogs, tools: s.tools, digest: hex.EncodeToString(sum[:8]), option: ToolsKnown}
}

// Option returns the value of the tools option that gives this set.
func (s *Set) Option() string { return s.option }

// AnyVersion reports whether the set's tools are not held to their pins.
func (s *Set) AnyVersion() bool { return s.option == ToolsKnown || s.option == ToolsAny }

// AdmitsUnknown reports whether what no catalog explains is judged as tool.unknown, and not refused.
func (s *Set) AdmitsUnknown() bool { return s.option == ToolsAny }
