package arguments

import (
	"bytes"
	"fmt"
	"strings"

	"github.com/firma-composio/caddy-firma/internal/jsontree"
)

// Path names an argument: keys joined by dots. Lists on the way are entered without mention.
type Path string

// Validate reports a path that could never match.
func (p Path) Validate() error {
	for key := range strings.SplitSeq(string(p), ".") {
		if strings.Trim(key, "_-") == "" || strings.ContainsFunc(key, notInKey) {
			return fmt.Errorf("bad path %q: join keys with dots, as in items.update.archived", p)
		}
	}
	return nil
}

func notInKey(r rune) bool { return r <= ' ' || r > '~' || r == '[' || r == ']' || r == '*' }

// First returns the top-level key.
func (p Path) First() string {
	key, _, _ := strings.Cut(string(p), ".")
	return key
}

// survey is what a walk learns beside the values it visits.
type survey struct {
	// missing means that some branch has no value under the path's own spelling.
	// Another spelling may be ignored upstream, so it cannot stand in for a default.
	missing bool
	// unclear means that something on the way could not be read.
	unclear bool
}

// each calls visit for each string, number, boolean and object at a path below v,
// under any spelling of its keys and inside any lists or strings of JSON.
func (r *reader) each(v jsontree.Value, path Path, visit func(jsontree.Value)) survey {
	var s survey
	r.walk(&s, v, string(path), 0, visit)
	return s
}

func (r *reader) walk(s *survey, v jsontree.Value, path string, layers int, visit func(jsontree.Value)) {
	switch kind := v.Kind(); {
	case kind == jsontree.Absent, kind == jsontree.Null:
		s.missing = true
	case kind == jsontree.Array:
		empty := true
		for element := range v.Elements() {
			if !r.spend(2 * stepCost) {
				s.unclear = true
				return
			}
			empty = false
			// To a server that does not unwrap it, [false] is true.
			s.unclear = s.unclear || (path == "" && element.Kind() < jsontree.String)
			r.walk(s, element, path, layers, visit)
		}
		s.missing = s.missing || empty
	case kind == jsontree.String:
		r.walkString(s, v, path, layers, visit)
	case path == "":
		visit(v)
	case kind == jsontree.Object:
		r.walkObject(s, v, path, layers, visit)
	default:
		s.unclear = true
	}
}

func (r *reader) walkObject(s *survey, object jsontree.Value, path string, layers int, visit func(jsontree.Value)) {
	// A key is unquoted before its cost is known, so with no budget left not even the first may be read.
	if r.budget < 0 {
		s.unclear = true
		return
	}
	name, rest, _ := strings.Cut(path, ".")
	exact := false
	origin, _ := object.Span()
	keyStart := origin
	for key, value := range object.Members() {
		start, end := value.Span()
		if !r.spend(keyCost(object.Raw()[keyStart-origin : start-origin])) {
			s.unclear = true
			return
		}
		keyStart = end
		switch {
		case string(key) == name:
			exact = true
			r.walk(s, value, rest, layers, visit)
		case SameKey(key, name):
			missing := s.missing
			r.walk(s, value, rest, layers, visit)
			s.missing = missing
		}
	}
	s.missing = s.missing || !exact
}

func (r *reader) walkString(s *survey, v jsontree.Value, path string, layers int, visit func(jsontree.Value)) {
	inner, text, ok := r.open(v, layers)
	switch trimmed := bytes.TrimSpace(text); {
	case !ok:
		s.unclear = true
	case inner.Kind() != jsontree.Absent:
		r.walk(s, inner, path, layers+1, visit)
	case len(trimmed) == 0:
		s.missing = true
		if path == "" && len(text) > 0 {
			visit(v)
		}
	case path != "", trimmed[0] == '[', trimmed[0] == '{':
		// A bracket may open a literal that Python would read. A quoted display name is no broken JSON.
		s.unclear = true
	default:
		visit(v)
	}
}
