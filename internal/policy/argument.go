package policy

import (
	"bytes"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/firma-composio/caddy-firma/internal/action"
	"github.com/firma-composio/caddy-firma/internal/jsontree"
)

// maxEncodings bounds how often JSON inside a string is opened on the way to one value.
const maxEncodings = 3

// fault is why a condition has no answer. It holds nothing that the client sent.
type fault struct {
	cause    cause
	argument operand
}

// cause is ordered by precedence: of several faults, the greatest is reported.
type cause uint8

const (
	noCause cause = iota
	causeEvaluation
	causeWrongType
	causeProse
	causeLookalike
)

// argument is a path that has been read, kept for the next condition that asks.
type argument struct {
	operand operand
	value   value
	cause   cause
}

func (q *inquiry) argument(o operand) (value, bool) {
	at := slices.IndexFunc(q.arguments, func(a argument) bool { return a.operand == o })
	if at < 0 {
		at = len(q.arguments)
		q.arguments = append(q.arguments, extract(q.Action.Arguments, o))
	}
	found := q.arguments[at]
	if found.cause != noCause {
		q.fault = fault{found.cause, o}
	}
	return found.value, found.cause == noCause
}

func extract(arguments action.Arguments, o operand) argument {
	if arguments.Unreadable {
		return argument{operand: o, cause: causeProse}
	}
	g := gatherer{everyLeaf: o.shape() == shapeSet}
	g.follow(arguments.JSON, o.path, 0)
	found := argument{operand: o, cause: g.cause}
	switch {
	case g.cause != noCause:
	case g.everyLeaf:
		slices.Sort(g.leaves)
		found.value = value{present: g.present, set: slices.Compact(g.leaves)}
	case len(g.leaves) == 0:
	case len(g.leaves) > 1:
		found.cause = causeWrongType
	case o.shape() == shapeString:
		found.value = value{present: true, text: g.leaves[0]}
	default:
		if found.value.number, found.value.present = wholeNumber(g.leaves[0]); !found.value.present {
			found.cause = causeWrongType
		}
	}
	return found
}

// wholeNumber reads 5, 5.0 and 5e0 alike, as a lenient server would.
func wholeNumber(text string) (int64, bool) {
	text = strings.TrimSpace(text)
	if n, err := strconv.ParseInt(text, 10, 64); err == nil {
		return n, true
	}
	f, err := strconv.ParseFloat(text, 64)
	return int64(f), err == nil && f == math.Trunc(f) && math.Abs(f) < 1<<53
}

// gatherer collects the scalars at a path, passing through lists.
type gatherer struct {
	// everyLeaf also opens the objects and encoded JSON at the path's end.
	everyLeaf bool

	present bool
	leaves  []string
	cause   cause
}

func (g *gatherer) fail(c cause) { g.cause = max(g.cause, c) }

func (g *gatherer) follow(v jsontree.Value, path string, encodings int) {
	switch v.Kind() {
	case jsontree.Absent, jsontree.Null:
	case jsontree.Array:
		for element := range v.Elements() {
			g.follow(element, path, encodings)
		}
	case jsontree.Object:
		// A key may hold a dot itself, so every way of splitting the path is tried.
		for end := range len(path) + 1 {
			if end < len(path) && path[end] != '.' {
				continue
			}
			switch member, lookalike := v.Lookup(path[:end]); {
			case lookalike:
				g.fail(causeLookalike)
			case end < len(path):
				g.follow(member, path[end+1:], encodings)
			case member.IsSet():
				g.present = true
				g.collect(member, encodings)
			}
		}
	default:
		if inner, encoded := g.decode(v, encodings); encoded {
			g.follow(inner, path, encodings+1)
		} else if string(v.Raw()) != `""` {
			// The server may take a scalar as short for the object that the path expects.
			g.fail(causeWrongType)
		}
	}
}

func (g *gatherer) collect(v jsontree.Value, encodings int) {
	switch v.Kind() {
	case jsontree.Absent, jsontree.Null:
	case jsontree.Array:
		for element := range v.Elements() {
			g.collect(element, encodings)
		}
	case jsontree.Object:
		if !g.everyLeaf {
			g.fail(causeWrongType)
			return
		}
		for _, member := range v.Members() {
			g.collect(member, encodings)
		}
	case jsontree.String:
		if g.everyLeaf {
			if inner, encoded := g.decode(v, encodings); encoded {
				g.collect(inner, encodings+1)
				return
			}
		}
		g.leaves = append(g.leaves, v.Text())
	default:
		g.leaves = append(g.leaves, string(v.Raw()))
	}
}

// decode opens a string that is bracketed like a list or an object. One that
// is not strict JSON is a fault, since a laxer parser might find values in it.
func (g *gatherer) decode(v jsontree.Value, encodings int) (inner jsontree.Value, encoded bool) {
	text := bytes.TrimSpace(v.Bytes())
	if len(text) < 2 {
		return inner, false
	}
	if ends := [2]byte{text[0], text[len(text)-1]}; ends != [2]byte{'[', ']'} && ends != [2]byte{'{', '}'} {
		return inner, false
	}
	inner, err := jsontree.Parse(text)
	if err != nil || encodings == maxEncodings {
		g.fail(causeWrongType)
		return jsontree.Value{}, true
	}
	return inner, true
}
