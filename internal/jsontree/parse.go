// Package jsontree indexes a JSON text in one strict pass, so that the decoder,
// the catalogs and the policy engine all read the same parse without copying it.
//
// The proxy judges a parse but forwards bytes, so anything that two JSON readers
// could read differently is an error: a repeated key, invalid UTF-8, trailing data.
package jsontree

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math"
	"sync"

	"github.com/go-json-experiment/json/jsontext"
)

// DefaultDepth is how deeply a text may nest unless the caller says otherwise.
const DefaultDepth = 128

// MaxNodes bounds the keys and values in one text, and so the size of its index.
const MaxNodes = 500_000

// NodeSize is the memory that one key or value takes in the index.
const NodeSize = 12

// A node is one key or value. An object's children alternate key, value.
type node struct {
	start, end uint32 // the text, quotes and brackets included
	next       uint32 // the first node after this one's children
}

// Tree is the index of one JSON text. It borrows the text, which must not change.
// A Tree can be reused; parsing again invalidates the values it gave out.
type Tree struct {
	text  []byte
	nodes []node
}

type scanner struct {
	input   bytes.Buffer
	decoder jsontext.Decoder
	open    []uint32
}

var scanners = sync.Pool{New: func() any { return new(scanner) }}

// Parse indexes text into a new Tree, to the default depth.
func Parse(text []byte) (Value, error) {
	return new(Tree).Parse(text, DefaultDepth)
}

// Parse indexes text and returns its root. Errors never quote the text.
func (t *Tree) Parse(text []byte, maxDepth int) (Value, error) {
	if len(text) > math.MaxInt32 {
		return Value{}, errors.New("the JSON is larger than 2 GiB")
	}
	s := scanners.Get().(*scanner)
	s.input = *bytes.NewBuffer(text)
	s.decoder.Reset(&s.input)
	s.open = s.open[:0]
	t.text, t.nodes = text, t.nodes[:0]

	err := t.scan(s, maxDepth)

	// A pooled scanner must not keep a request body alive.
	s.input = bytes.Buffer{}
	s.decoder.Reset(&s.input)
	scanners.Put(s)
	if err != nil {
		return Value{}, err
	}
	return Value{tree: t}, nil
}

// Nodes is how many keys and values the last text had.
func (t *Tree) Nodes() int { return len(t.nodes) }

// Reset lets go of the text, and of the index too if it grew large.
func (t *Tree) Reset() {
	t.text, t.nodes = nil, t.nodes[:0]
	if cap(t.nodes) > 1<<14 {
		t.nodes = nil
	}
}

func (t *Tree) scan(s *scanner, maxDepth int) error {
	var end uint32
	for {
		if _, err := s.decoder.ReadToken(); err != nil {
			return describe(err, t.text, end)
		}
		start := end
		for isSeparator[t.text[start]] {
			start++
		}
		end = uint32(s.decoder.InputOffset())
		at := uint32(len(t.nodes))

		switch t.text[start] {
		case '}', ']':
			last := len(s.open) - 1
			closed := &t.nodes[s.open[last]]
			closed.end, closed.next = end, at
			s.open = s.open[:last]
		case '{', '[':
			if len(s.open) == maxDepth {
				return fmt.Errorf("the JSON nests deeper than %d levels", maxDepth)
			}
			s.open = append(s.open, at)
			fallthrough
		default:
			if at == MaxNodes {
				return fmt.Errorf("the JSON has more than %d keys and values", MaxNodes)
			}
			t.nodes = append(t.nodes, node{start, end, at + 1})
		}

		if len(s.open) == 0 {
			if len(bytes.TrimLeft(t.text[end:], " \t\r\n")) > 0 {
				return fmt.Errorf("more data follows the JSON, after byte %d", end)
			}
			return nil
		}
	}
}

var isSeparator = [256]bool{' ': true, '\t': true, '\r': true, '\n': true, ',': true, ':': true}

// describe drops the library's message, which quotes keys and characters of the text.
func describe(err error, text []byte, after uint32) error {
	switch {
	case errors.Is(err, jsontext.ErrDuplicateName):
		return fmt.Errorf("the JSON repeats a key, after byte %d", after)
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		return errors.New("the JSON is empty or ends early")
	case jsontext.Value(text).IsValid(jsontext.AllowInvalidUTF8(true)):
		return fmt.Errorf("%w, after byte %d", ErrBrokenCharacter, after)
	default:
		return fmt.Errorf("the body is not valid JSON in UTF-8, after byte %d", after)
	}
}

// ErrBrokenCharacter is the error for a text that would be JSON if its strings were valid Unicode.
var ErrBrokenCharacter = errors.New(
	"a string in the JSON has half of a character, such as a cut emoji, or is not in UTF-8")
