package inspect

import (
	"bytes"
	"encoding/base64"
	"sync"
)

const (
	maxNesting     = 6       // JSON in a string in JSON, and so on; what lies deeper is read as text
	maxUnescapes   = 2       // a link in a link's query is encoded twice
	maxPooledBytes = 1 << 20 // larger buffers are left to the collector
)

// scanner is the state of one inspection.
type scanner struct {
	Options
	masking bool

	found Kinds
	spans []span            // kept only when masking
	hosts map[string]string // from a host as written to its canonical form

	nesting    int
	sawKeyword bool   // whether a keyword was read since this was last cleared
	decoded    []byte // a stack of the decoded texts being read
}

var scanners = sync.Pool{New: func() any { return &scanner{hosts: map[string]string{}} }}

func newScanner(options Options) *scanner {
	s := scanners.Get().(*scanner)
	s.Options = options
	return s
}

func (s *scanner) release() {
	if cap(s.decoded) <= maxPooledBytes {
		clear(s.hosts)
		*s = scanner{decoded: s.decoded[:0], hosts: s.hosts}
		scanners.Put(s)
	}
}

func (s *scanner) report(kind Kinds, start, end int) {
	if s.Kinds&kind == 0 {
		return
	}
	s.found |= kind
	if s.masking {
		s.spans = append(s.spans, span{start: start, end: end, kind: kind})
	}
}

// document reads data as JSON for as long as it looks like JSON, and the rest as text. Results are often cut short
// or followed by prose, so a strict parser would not do.
func (s *scanner) document(data []byte) {
	if s.nesting == maxNesting {
		s.text(data)
		return
	}
	s.nesting++
	rest := s.tokens(data)
	s.nesting--
	if rest < len(data) {
		first := len(s.spans)
		s.text(data[rest:])
		s.shift(first, rest)
	}
}

// tokens reads the JSON tokens that data starts with, and returns where the text that is not JSON starts.
func (s *scanner) tokens(data []byte) int {
	var key []byte
	var role role // of the value that comes next
	rest := 0
	for i := 0; i < len(data); {
		switch c := data[i]; c {
		case ' ', '\n', '\t', '\r', ':', '[', ']', '}':
			i++
			continue
		case ',', '{':
			key, role = nil, noRole
			i++
			continue
		case '"':
			end, escaped := stringEnd(data, i+1)
			next := skip(data, end+1, space)
			if end == len(data) || !endsValue(data, next) {
				return rest
			}
			content, first := data[i+1:end], len(s.spans)
			isKey := at(data, next) == ':'
			read := func(text []byte) {
				s.sawKeyword = false
				s.value(text, key, role)
				if role = noRole; isKey && s.sawKeyword {
					role = roleOf(text)
				}
			}
			if !escaped || !s.decode(content, jsonEscapes, read) {
				read(content)
			}
			s.shift(first, i+1)
			for j := first; j < len(s.spans); j++ {
				s.spans[j].strings++
			}
			i = next
			if !isKey {
				rest = next
				continue
			}
			for j := first; j < len(s.spans); j++ {
				s.spans[j].inKey = true
			}
			key = content
		default:
			end := skip(data, i, alnum|numberSign)
			literal := data[i:end]
			isNumber := is(c, digit) || c == '-'
			i = skip(data, end, space)
			if !endsValue(data, i) || at(data, i) == ':' || !isNumber && !oneOf(literal, "true", "false", "null") {
				return rest
			}
			if isNumber && len(literal) >= 4 {
				s.number(literal, end-len(literal), key, role)
			}
		}
	}
	return len(data)
}

// number reads a JSON number that starts at offset. Only a whole number is masked, and then all of it.
func (s *scanner) number(literal []byte, offset int, key []byte, role role) {
	first := len(s.spans)
	s.value(literal, key, role)
	if len(s.spans) == first {
		return
	}
	kind := s.spans[first].kind
	if s.spans = s.spans[:first]; skip(literal, 0, digit) == len(literal) {
		s.spans = append(s.spans, span{start: offset, end: offset + len(literal), kind: kind, isNumber: true})
	}
}

func endsValue(data []byte, i int) bool {
	return i >= len(data) || data[i] == ',' || data[i] == ':' || data[i] == '}' || data[i] == ']'
}

// stringEnd returns the index of the quote that closes the string whose content starts at i, or len(data).
func stringEnd(data []byte, i int) (end int, escaped bool) {
	n := bytes.IndexByte(data[i:], '"')
	if n < 0 {
		return len(data), false
	}
	if bytes.IndexByte(data[i:i+n], '\\') < 0 {
		return i + n, false
	}
	for end = i + n; (end-skipBack(data, end, backslash))%2 == 1; end += 1 + n {
		if n = bytes.IndexByte(data[end+1:], '"'); n < 0 {
			return len(data), true
		}
	}
	return end, true
}

// value reads the content of one string or number, found under key.
func (s *scanner) value(text, key []byte, role role) {
	if len(text) < 3 {
		return
	}
	if role != noRole {
		if kind := role.kindOf(text, true); kind != 0 {
			s.report(kind, 0, len(text))
		}
	}
	switch c := at(text, skip(text, 0, space)); {
	case c == '{' || c == '[' || c == '"':
		s.document(text)
	case (string(key) == "data" || string(key) == "raw") && s.mailBody(text):
	case s.masking && skip(text, 0, digit) == len(text) && namesIdentifier(key):
		// Some ids pass for card numbers, and the agent needs them for its next call.
	default:
		s.text(text)
	}
}

// text reads plain text or HTML in each of the ways that a reader might.
func (s *scanner) text(text []byte) { s.readings(text, maxUnescapes) }

func (s *scanner) readings(text []byte, unescapes int) {
	if !s.scan(text) {
		return
	}
	if unescapes > 0 && s.decode(text, textEscapes, func(plain []byte) { s.readings(plain, unescapes-1) }) {
		return
	}
	if bytes.IndexByte(text, '<') >= 0 {
		s.decode(text, htmlTags, func(plain []byte) { s.scan(plain) })
	}
}

// mailBody reads text as Gmail's base64url form of a body, and reports whether it was one.
func (s *scanner) mailBody(text []byte) bool {
	unpadded := bytes.TrimRight(text, "=")
	head, err := base64.RawURLEncoding.AppendDecode(nil, unpadded[:min(len(unpadded), 128)])
	if err != nil || bytes.ContainsFunc(head, func(r rune) bool { return r < '\t' || '\r' < r && r < 0x1b }) {
		return false
	}
	body, err := base64.RawURLEncoding.AppendDecode(nil, unpadded)
	if err != nil {
		return false
	}
	first := len(s.spans)
	s.text(body)
	if len(s.spans) == first {
		// Text that decodes by chance may be a token itself.
		return len(text) > maxValue
	}
	masked := base64.URLEncoding.AppendEncode(nil, replace(body, s.spans[first:]))
	s.spans = append(s.spans[:first], span{end: len(text), with: masked})
	return true
}

// shift moves the spans from first on, which were found in a part of a text, to their places in the whole.
func (s *scanner) shift(first, offset int) {
	for i := first; i < len(s.spans); i++ {
		s.spans[i].start += offset
		s.spans[i].end += offset
	}
}
