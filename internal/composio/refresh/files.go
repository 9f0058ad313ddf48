package refresh

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/firma-composio/caddy-firma/catalogs"
	"github.com/firma-composio/caddy-firma/internal/pipeline/action"
	"github.com/firma-composio/caddy-firma/internal/spelling"
	"github.com/firma-composio/caddy-firma/internal/storage/textfile"
)

// Lock is the content of TOOLKIT.lock: what Composio listed at the last refresh.
type Lock struct {
	Format  int    `json:"format"`
	Toolkit string `json:"toolkit"`
	Version string `json:"version"`
	// Tools gives each slug's parameter digest, or "" where that is not known.
	Tools map[string]string `json:"tools"`
	// Shapes gives the same without the parameters' prose.
	Shapes map[string]string `json:"shapes,omitempty"`
}

func newLock(toolkit, version string) *Lock {
	return &Lock{catalogs.Format, toolkit, version, map[string]string{}, map[string]string{}}
}

// Pair is a catalog and the lock beside it.
type Pair struct {
	catalogs.File
	// Name is the catalog's path, or "built-in TOOLKIT".
	Name string
	// Text is the catalog as it was read.
	Text []byte
	// Lock is nil when there is none.
	Lock *Lock
}

// Open reads an operator's catalog.
func Open(path string) (*Pair, error) { return open(os.ReadFile, path) }

// OpenBuiltin reads a toolkit's pinned catalog, or else its unpinned one.
// The error is fs.ErrNotExist if it has neither.
func OpenBuiltin(toolkit string) (*Pair, error) {
	pair, err := openBuiltin(".", toolkit)
	if errors.Is(err, fs.ErrNotExist) {
		return OpenUnpinned(toolkit)
	}
	return pair, err
}

// OpenUnpinned reads the built-in labels that hold at any version.
func OpenUnpinned(toolkit string) (*Pair, error) { return openBuiltin(catalogs.KnownFolder, toolkit) }

func openBuiltin(folder, toolkit string) (*Pair, error) {
	pair, err := open(catalogs.Builtin.ReadFile, path.Join(folder, toolkit+".json"))
	if err == nil {
		pair.Name = "built-in " + toolkit
	}
	return pair, err
}

func lockPath(path string) string { return strings.TrimSuffix(path, ".json") + ".lock" }

func open(read func(string) ([]byte, error), path string) (*Pair, error) {
	raw, err := read(path)
	if err != nil {
		return nil, err
	}
	file, err := catalogs.Parse(path, raw)
	if err != nil {
		return nil, err
	}
	pair := &Pair{File: *file, Name: path, Text: raw}
	raw, err = read(lockPath(path))
	if errors.Is(err, fs.ErrNotExist) {
		return pair, nil
	}
	if err == nil {
		pair.Lock, err = parseLock(raw)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w; delete it and refresh", lockPath(path), err)
	}
	return pair, nil
}

func parseLock(raw []byte) (*Lock, error) {
	text, err := textfile.Decode(raw)
	if err != nil {
		return nil, err
	}
	var lock Lock
	if json.Unmarshal(text, &lock, json.RejectUnknownMembers(true)) != nil || lock.Format != catalogs.Format {
		return nil, fmt.Errorf("not a lock file of format %d", catalogs.Format)
	}
	return &lock, catalogs.CheckVersion(lock.Version)
}

func (p *Pair) lockIsCurrent() bool {
	return p.Lock != nil && p.Lock.Toolkit == p.Toolkit && p.Lock.Version == p.Version
}

// digests returns what is known of the parameters at the pin.
func (p *Pair) digests() map[string]string {
	if !p.lockIsCurrent() {
		return nil
	}
	return p.Lock.Tools
}

// CheckLock reports a catalog that is at odds with its lock, if it has one.
func (p *Pair) CheckLock() error {
	if p.Lock == nil {
		return nil
	}
	if !p.lockIsCurrent() {
		return fmt.Errorf("%s pins %s %s, but its lock is of %q %s: move pins with refresh",
			p.Name, p.Toolkit, p.Version, p.Lock.Toolkit, p.Lock.Version)
	}
	for _, slug := range slices.Sorted(maps.Keys(p.Tools)) {
		if _, listed := p.Lock.Tools[slug]; !listed && p.Tools[slug].Class != "" {
			return fmt.Errorf("%s: not in the lock: %w",
				p.Name, spelling.Unknown("tool", slug, slices.Sorted(maps.Keys(p.Lock.Tools))))
		}
	}
	return nil
}

// Unclassified returns the tools that await a decision or are only in the lock, sorted.
func (p *Pair) Unclassified() []string {
	var slugs []string
	for _, slug := range sortedKeys(p.Tools, p.digests()) {
		if entry := p.Tools[slug]; entry == nil || entry.Class == "" {
			slugs = append(slugs, slug)
		}
	}
	return slugs
}

func sortedKeys[A, B any](a map[string]A, b map[string]B) []string {
	return action.Union(slices.Collect(maps.Keys(a)), slices.Collect(maps.Keys(b)))
}

// save writes the catalog first. Were the lock first and the catalog then lost, the
// new digests would vouch for old decisions. This way round a stale lock only asks for more review.
func save(path string, file *catalogs.File, lock *Lock) error {
	fileText, err := file.Encode()
	if err != nil {
		return err
	}
	lockText, err := json.Marshal(lock, jsontext.WithIndent("  "), json.Deterministic(true))
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	if err := textfile.Save(path, fileText); err != nil {
		return err
	}
	return textfile.Save(lockPath(path), append(lockText, '\n'))
}
