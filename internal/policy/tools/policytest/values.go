package policytest

import (
	"bytes"
	"cmp"
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"go.yaml.in/yaml/v3"

	"github.com/firma-composio/caddy-firma/internal/proxy/body"
	"github.com/firma-composio/caddy-firma/internal/spelling"
)

func mistake(node *yaml.Node, format string, args ...any) error {
	return fmt.Errorf("line %d: %s", node.Line, fmt.Sprintf(format, args...))
}

// decodeKnown decodes a mapping whose keys are all fields of T.
func decodeKnown[T any](node *yaml.Node, into *T) error {
	known := keysOf(reflect.TypeFor[T]())
	if node.Kind != yaml.MappingNode {
		return mistake(node, "expected keys such as %s", strings.Join(known[:3], ", "))
	}
	for pair := range slices.Chunk(node.Content, 2) {
		if key := pair[0]; !slices.Contains(known, key.Value) {
			return mistake(key, "%v", spelling.Unknown("key", key.Value, known))
		}
		if err := checkWritten(pair[1]); err != nil {
			return err
		}
	}
	return node.Decode(into)
}

func keysOf(t reflect.Type) (keys []string) {
	for field := range t.Fields() {
		switch tag := field.Tag.Get("yaml"); tag {
		case "", "-":
		case ",inline":
			keys = append(keys, keysOf(field.Type)...)
		default:
			keys = append(keys, tag)
		}
	}
	return keys
}

// checkWritten catches `channel: #general`, which YAML takes for a null and a comment.
func checkWritten(node *yaml.Node) error {
	if node.ShortTag() == "!!null" && node.Value == "" {
		return mistake(node, "a value is missing: put quotes around one that begins with #")
	}
	return nil
}

// words is one string or a list of them.
type words []string

func (w *words) UnmarshalYAML(node *yaml.Node) error {
	if node.Kind == yaml.ScalarNode {
		*w = words{node.Value}
		return nil
	}
	return node.Decode((*[]string)(w))
}

type moment struct{ time.Time }

// isoTime matches ISO 8601 and the looser forms that YAML, Python and databases write.
var isoTime = regexp.MustCompile(`^(\d{4}-\d\d-\d\d)[T ]+(\d\d:\d\d\S*?) *(?:Z|UTC|([+-]\d\d):?(\d\d)?)$`)

func (m *moment) UnmarshalYAML(node *yaml.Node) (err error) {
	text := strings.ToUpper(strings.TrimSpace(node.Value))
	if parts := isoTime.FindStringSubmatch(text); parts != nil {
		if len(parts[2]) == len("15:04") {
			parts[2] += ":00"
		}
		text = parts[1] + "T" + parts[2] + cmp.Or(parts[3], "+00") + ":" + cmp.Or(parts[4], "00")
	}
	if m.Time, err = time.Parse(time.RFC3339, text); err != nil {
		return mistake(node, "%q is not a time like 2026-08-01T09:30:00Z, with its zone", node.Value)
	}
	return nil
}

// span is a duration, which may be in days as a limit's window may.
type span time.Duration

func (s *span) UnmarshalYAML(node *yaml.Node) error {
	length, ok := spelling.Duration(node.Value)
	if *s = span(length); !ok {
		return mistake(node, "%q is not a length of time like 90s, 1h or 7d", node.Value)
	}
	return nil
}

// arguments is JSON, with each value as it was written: a date, or 007, stays that text.
type arguments []byte

func (a *arguments) UnmarshalYAML(node *yaml.Node) error {
	if node.Kind == yaml.ScalarNode {
		*a = arguments(node.Value) // JSON in a string, which need not be valid as a request's body
		return nil
	}
	var out bytes.Buffer
	err := encode(jsontext.NewEncoder(&out), node)
	*a = bytes.TrimSpace(out.Bytes())
	return err
}

func encode(out *jsontext.Encoder, node *yaml.Node) error {
	write := func(token jsontext.Token) error {
		if err := out.WriteToken(token); err != nil {
			return mistake(node, "%.200s", err)
		}
		return checkWritten(node)
	}
	open, end := jsontext.BeginArray, jsontext.EndArray
	switch tag := node.ShortTag(); {
	case out.OutputOffset() > body.DefaultMaxSize:
		return mistake(node, "the arguments are too large")
	case node.Kind == yaml.AliasNode:
		return encode(out, node.Alias)
	case tag == "!!merge":
		return mistake(node, "<< is not supported: write the keys out")
	case node.Kind == yaml.MappingNode:
		open, end = jsontext.BeginObject, jsontext.EndObject
	case node.Kind == yaml.SequenceNode:
	case isKey(out):
		return write(jsontext.String(node.Value))
	case tag == "!!null":
		return write(jsontext.Null)
	case tag == "!!bool":
		return write(jsontext.Bool(strings.EqualFold(node.Value, "true")))
	case (tag == "!!int" || tag == "!!float") && jsontext.Value(node.Value).IsValid():
		return out.WriteValue(jsontext.Value(node.Value))
	default:
		return write(jsontext.String(node.Value))
	}
	if err := write(open); err != nil {
		return err
	}
	for _, inner := range node.Content {
		if err := encode(out, inner); err != nil {
			return err
		}
	}
	return write(end)
}

func isKey(out *jsontext.Encoder) bool {
	kind, length := out.StackIndex(out.StackDepth())
	return kind == '{' && length%2 == 0
}
