package inspect

import (
	"cmp"
	"math/bits"
	"slices"
	"strconv"
	"strings"
)

// span is a finding's place in the text being read.
type span struct {
	start, end int
	kind       Kinds
	inKey      bool
	with       []byte // replaces the span instead of the usual marker
	// A number's marker needs quotes, escaped once for each of the JSON strings that the span lies in.
	isNumber bool
	strings  int
}

// Mask replaces each finding of the given kinds with a marker such as "[redacted secret]". JSON stays valid, also
// inside a string, and a number that is masked becomes a string. With nothing to mask, it returns the text itself.
func Mask(text []byte, kinds Kinds) []byte {
	if kinds == 0 {
		return text
	}
	s := newScanner(Options{Kinds: kinds})
	defer s.release()
	s.masking = true
	s.document(text)
	if len(s.spans) == 0 {
		return text
	}
	return replace(text, s.spans)
}

// replace returns a copy of text with the spans masked. Spans that overlap become one.
func replace(text []byte, spans []span) []byte {
	slices.SortFunc(spans, func(a, b span) int {
		return cmp.Or(a.start-b.start, b.end-a.end, int(a.kind)-int(b.kind))
	})
	out := make([]byte, 0, len(text)+24*len(spans))
	done, keys := 0, 0
	for _, sp := range spans {
		if sp.start >= done {
			out = append(out, text[done:sp.start]...)
			if sp.inKey {
				keys++
			}
			out = sp.appendMarker(out, keys)
		}
		done = max(done, sp.end)
	}
	return append(out, text[done:]...)
}

// appendMarker numbers the markers in keys, so that an object's keys stay distinct.
func (sp span) appendMarker(out []byte, number int) []byte {
	if sp.with != nil {
		return append(out, sp.with...)
	}
	var quote string
	if sp.isNumber {
		quote = strings.Repeat(`\`, 1<<sp.strings-1) + `"`
	}
	out = append(append(out, quote...), "[redacted "...)
	out = append(out, kindNames[bits.TrailingZeros8(uint8(sp.kind))]...)
	if sp.inKey {
		out = strconv.AppendInt(append(out, ' '), int64(number), 10)
	}
	return append(append(out, ']'), quote...)
}
