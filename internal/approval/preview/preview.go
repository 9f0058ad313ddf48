// Package preview turns a held call's arguments into the lines that an approver reads.
package preview

import (
	"cmp"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/firma-composio/caddy-firma/internal/jsontree"
)

// Field is one value among the arguments. Both parts are an agent's text.
type Field struct {
	// Name is the value's path, as in attachments[0].name.
	Name string `json:"name"`
	// Value is a string's text, or else the JSON as it was sent, so numbers keep every digit.
	Value string `json:"value"`
}

// Bounds past which the rest of a structure stays JSON, since paths repeat their beginnings.
const (
	maxFields = 200
	maxPath   = 200
)

// Fields lists every value. Long ones come last, so that they push no other out of sight.
func Fields(arguments jsontext.Value) []Field {
	if len(arguments) == 0 {
		return nil
	}
	root, err := new(jsontree.Tree).Parse(arguments, math.MaxInt) // the decoder has bounded the depth
	if err != nil {
		return []Field{{"arguments", string(arguments)}}
	}
	fields := flatten(nil, "", root)
	slices.SortStableFunc(fields, func(a, b Field) int { return cmp.Compare(a.bulk(), b.bulk()) })
	return fields
}

// bulk is zero for all that fits on a line, which so keeps its order.
func (f Field) bulk() int {
	if len(f.Value) <= 80 && !strings.Contains(f.Value, "\n") {
		return 0
	}
	return len(f.Value)
}

var plainKey = regexp.MustCompile(`^[\w-]+$`)

func flatten(fields []Field, path string, value jsontree.Value) []Field {
	switch count := value.Len(); {
	case value.Kind() == jsontree.String:
		return append(fields, Field{cmp.Or(path, "arguments"), value.Text()})
	case value.Kind() < jsontree.Array, count == 0 && path != "", len(fields)+count > maxFields, len(path) > maxPath:
		return append(fields, Field{cmp.Or(path, "arguments"), string(value.Raw())})
	}
	for key, member := range value.Members() {
		name := string(key)
		if !plainKey.MatchString(name) { // quoted, so that no key can pass for a path
			name = strconv.Quote(name)
		}
		fields = flatten(fields, strings.TrimPrefix(path+"."+name, "."), member)
	}
	for i, element := range slices.Collect(value.Elements()) {
		fields = flatten(fields, path+"["+strconv.Itoa(i)+"]", element)
	}
	return fields
}
