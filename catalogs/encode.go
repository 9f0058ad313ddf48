package catalogs

import (
	"fmt"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/firma-composio/caddy-firma/internal/jsontree"
)

// Encode writes the file for review: tools in order, a plain one on one line, and each rule on its own.
func (f *File) Encode() ([]byte, error) {
	text, err := json.Marshal(f,
		jsontext.SpaceAfterColon(true), jsontext.SpaceAfterComma(true), json.Deterministic(true))
	if err != nil {
		return nil, err
	}
	root, err := jsontree.Parse(text)
	if err != nil {
		return nil, err
	}
	return []byte(layOut(root, "", 0) + "\n"), nil
}

// layOut gives each part of a value a line of its own, where the value needs that.
func layOut(v jsontree.Value, key string, depth int) string {
	raw := string(v.Raw())
	if !needsLines(v, key, depth) {
		return raw
	}
	var parts []string
	for key, member := range v.Members() {
		parts = append(parts, fmt.Sprintf("%q: %s", key, layOut(member, string(key), depth+1)))
	}
	for element := range v.Elements() {
		parts = append(parts, string(element.Raw()))
	}
	line := "\n" + strings.Repeat("  ", depth)
	return raw[:1] + line + "  " + strings.Join(parts, ","+line+"  ") + line + raw[len(raw)-1:]
}

func needsLines(v jsontree.Value, key string, depth int) bool {
	switch depth {
	case 0, 1: // the file and its tools
		return v.Len() > 0
	case 2: // an entry
		rules := v.Get("effects").Len() + v.Get("reach").Len() + v.Get("learn").Len()
		return rules > 0 || v.Get("why").IsSet() || v.Get("review").IsSet()
	default:
		return v.Kind() == jsontree.Array && v.Len() > 1 && key != "arguments"
	}
}
