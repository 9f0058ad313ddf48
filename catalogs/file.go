package catalogs

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/firma-composio/caddy-firma/internal/composio/arguments"
	"github.com/firma-composio/caddy-firma/internal/pipeline/action"
	"github.com/firma-composio/caddy-firma/internal/spelling"
)

// Format is the version of the file format.
const Format = 1

// File is the content of TOOLKIT.json.
type File struct {
	Format  int    `json:"format"`
	Toolkit string `json:"toolkit"`
	// Version is the pin: the version of the toolkit that the decisions are about.
	Version string            `json:"version"`
	Note    string            `json:"note,omitempty"`
	Tools   map[string]*Entry `json:"tools"`

	text document
}

// Entry is one tool's place in a File.
// Without a class the tool is unclassified, and nothing else in the entry has any force.
type Entry struct {
	Class action.Class `json:"class,omitempty"`
	// Suggestion is a class for a reviewer to consider. Renaming the key to "class" accepts it.
	Suggestion action.Class `json:"suggestion,omitempty"`
	// Review says why the tool is unclassified, or why its class deserves another look.
	Review string `json:"review,omitempty"`
	// Why explains a close call.
	Why     string             `json:"why,omitempty"`
	Effects []arguments.Effect `json:"effects,omitempty"`
	// Reach says whom the tool reaches. An empty list says nobody.
	// With none, a tool that sends or shares may reach anyone.
	Reach []arguments.Target `json:"reach,omitzero"`
	// Stored names the draft, event or channel that the tool acts on, and Learn says what its results teach.
	Stored *arguments.Stored  `json:"stored,omitzero"`
	Learn  []arguments.Lesson `json:"learn,omitempty"`
	// Arguments are the top-level keys that the tool takes, beside those that Effects and Reach read.
	Arguments []string `json:"arguments,omitzero"`
	// Aliases maps another name that the tool accepts to the argument that it stands for.
	Aliases map[string]string `json:"aliases,omitempty"`
	// Complete says that the entry names every top-level argument of the tool.
	Complete bool `json:"complete,omitzero"`
}

// Names returns the top-level keys that the entry lists or reads, sorted.
func (e *Entry) Names() []string {
	names := slices.Concat(e.Arguments, slices.Collect(maps.Keys(e.Aliases)))
	for _, effect := range e.Effects {
		names = append(names, effect.When.First())
	}
	for _, target := range e.Reach {
		names = append(names, target.When.First())
		for _, path := range target.Paths {
			names = append(names, path.First())
		}
	}
	return slices.DeleteFunc(action.Union(names), func(name string) bool { return name == "" })
}

// Parse reads and checks a catalog. Errors give the name and a line.
func Parse(name string, raw []byte) (*File, error) {
	text, err := newDocument(name, raw)
	if err != nil {
		return nil, err
	}
	file := &File{text: text}
	if err := text.decode(file); err != nil {
		return nil, err
	}
	if where, err := file.validate(); err != nil {
		return nil, text.errorAt(where, err)
	}
	return file, nil
}

var (
	toolkitPattern = regexp.MustCompile(`^[a-z0-9_][a-z0-9_-]{0,99}$`)
	versionPattern = regexp.MustCompile(`^[0-9]{8}_[0-9]{2,4}$`)
)

// CheckToolkit reports a name that no catalog may have.
func CheckToolkit(name string) error {
	if name == action.LifecycleToolkit {
		return fmt.Errorf("toolkit %q is reserved for Composio's own routes and meta tools", name)
	}
	if !toolkitPattern.MatchString(name) {
		return fmt.Errorf("bad toolkit %q: use Composio's lower-case slug, such as github", name)
	}
	return nil
}

// CheckVersion reports a version that pins nothing.
func CheckVersion(version string) error {
	if !versionPattern.MatchString(version) {
		return fmt.Errorf("bad version %q: a pin looks like 20260721_00", version)
	}
	return nil
}

// metaTools have a meaning of their own to the decoder, which no catalog may change.
var metaTools = []string{
	"COMPOSIO_EXECUTE_TOOL", "COMPOSIO_GET_TOOL_SCHEMAS", "COMPOSIO_MANAGE_CONNECTIONS",
	"COMPOSIO_MULTI_EXECUTE_TOOL", "COMPOSIO_REMOTE_BASH_TOOL", "COMPOSIO_REMOTE_WORKBENCH",
	"COMPOSIO_SEARCH_TOOLS", "COMPOSIO_SUBMIT_FEEDBACK", "COMPOSIO_WAIT_FOR_CONNECTIONS",
}

// CheckSlug reports a slug that no catalog may list.
func CheckSlug(slug string) error {
	if slug == "" || len(slug) > 256 || strings.ContainsFunc(slug, notInSlug) {
		return fmt.Errorf("bad slug %.80q: use upper-case letters, digits and underscores", slug)
	}
	if _, lifecycle := action.Lifecycle[slug]; lifecycle || slices.Contains(metaTools, slug) {
		return fmt.Errorf("slug %s is reserved for Composio's own routes and meta tools", slug)
	}
	return nil
}

func notInSlug(r rune) bool { return (r < 'A' || r > 'Z') && (r < '0' || r > '9') && r != '_' }

// validate returns the first mistake and a JSON pointer to it.
func (f *File) validate() (where string, err error) {
	if f.Format != Format {
		return "/format", errFormat
	}
	if err := CheckToolkit(f.Toolkit); err != nil {
		return "/toolkit", err
	}
	if err := CheckVersion(f.Version); err != nil {
		return "/version", err
	}
	if f.Tools == nil {
		return "", errors.New(`"tools" is missing`)
	}
	for _, slug := range slices.Sorted(maps.Keys(f.Tools)) {
		if err := CheckSlug(slug); err != nil {
			return string(jsontext.Pointer("/tools").AppendToken(slug)), err
		}
		if where, err := f.Tools[slug].validate(); err != nil {
			return "/tools/" + slug + where, fmt.Errorf("%s: %w", slug, err)
		}
	}
	return "", nil
}

var errFormat = fmt.Errorf(`"format" must be %d: a higher one needs a newer release`, Format)

func (e *Entry) validate() (where string, err error) {
	switch {
	case e == nil:
		return "", errors.New("write {} for an unclassified tool")
	case e.Class != "" && !e.Class.Valid():
		return "/class", unknownClass(e.Class)
	case e.Suggestion != "" && !e.Suggestion.Valid():
		return "/suggestion", unknownClass(e.Suggestion)
	}
	for i, effect := range e.Effects {
		err := effect.Validate()
		if !effect.Class.Valid() {
			err = unknownClass(effect.Class)
		} else if effect.Class == e.Class {
			err = fmt.Errorf("effect %s is the tool's own class", effect.Class)
		}
		if err != nil {
			return fmt.Sprint("/effects/", i), err
		}
	}
	for i, target := range e.Reach {
		err := target.Validate()
		if err == nil && e.Arguments == nil && (target.Paths != nil || target.When != "") {
			err = errors.New(`"reach" needs "arguments", so that an unknown key can be told from a harmless one`)
		}
		if err != nil {
			return fmt.Sprint("/reach/", i), err
		}
	}
	if where, err := e.validateLearning(); err != nil {
		return where, err
	}
	return e.validateAliases()
}

func (e *Entry) validateLearning() (where string, err error) {
	for i := range e.Learn {
		if err := e.Learn[i].Validate(); err != nil {
			return fmt.Sprint("/learn/", i), err
		}
	}
	readsStored := slices.ContainsFunc(e.Reach, func(t arguments.Target) bool { return t.Stored })
	switch {
	case e.Stored == nil && readsStored:
		return "/reach", errors.New(`a reach that is "stored" needs the entry's "stored", which says where`)
	case e.Stored == nil:
		return "", nil
	case e.Stored.ID != "" && e.Arguments == nil:
		return "/stored", errors.New(`"stored" needs "arguments", so that no unknown key can name something else`)
	}
	return "/stored", e.Stored.Validate()
}

// validateAliases keeps an alias from being a way round the entry's own rules.
func (e *Entry) validateAliases() (where string, err error) {
	rules := Entry{Effects: e.Effects, Reach: e.Reach}
	for _, alias := range slices.Sorted(maps.Keys(e.Aliases)) {
		name := e.Aliases[alias]
		if _, chained := e.Aliases[name]; chained || alias == "" || name == "" {
			return "/aliases", fmt.Errorf("alias %q must stand for an argument that is not an alias", alias)
		}
		if read := rules.Names(); slices.Contains(read, name) && !slices.Contains(read, alias) {
			return "/aliases", fmt.Errorf("the rules read %q, so they must read its alias %q too", name, alias)
		}
	}
	return "", nil
}

func unknownClass(class action.Class) error {
	return spelling.Unknown("class", string(class), action.Classes)
}
