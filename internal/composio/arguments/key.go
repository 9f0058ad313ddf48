package arguments

import (
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"
)

// maxKey bounds the keys that are tried as another spelling, in bytes.
const maxKey = 128

// SameKey reports whether key spells the ASCII name, whatever the case and word separators.
func SameKey(key []byte, name string) bool {
	if len(key) > maxKey {
		return string(key) == name
	}
	// Most keys differ early, so each character is folded only when its turn comes.
	var buffer [maxDecomposition]byte
	for len(key) > 0 {
		folded, size := append(buffer[:0], lower(key[0])), 1
		if key[0] >= utf8.RuneSelf {
			_, size = utf8.DecodeRune(key)
			folded = appendFolded(buffer[:0], key[:size])
		}
		for _, b := range folded {
			if isSeparator(b) {
				continue
			}
			if name = skipSeparators(name); name == "" || b != lower(name[0]) {
				return false
			}
			name = name[1:]
		}
		key = key[size:]
	}
	return skipSeparators(name) == ""
}

func skipSeparators(name string) string {
	for name != "" && isSeparator(name[0]) {
		name = name[1:]
	}
	return name
}

func isSeparator(b byte) bool { return b == '_' || b == '-' || b == ' ' }

func lower(b byte) byte {
	if 'A' <= b && b <= 'Z' {
		return b + 'a' - 'A'
	}
	return b
}

// maxDecomposition leaves out the few characters that stand for whole phrases. None of those is ASCII.
const maxDecomposition = 6

// appendFolded lower-cases ASCII as the most lenient reader would: full-width letters, the
// long s and the dotless i become ASCII, and invisible characters go. It takes one character
// at a time, because normalising a whole text can cost a hundred times as much.
func appendFolded(folded, text []byte) []byte {
	for len(text) > 0 {
		if text[0] < utf8.RuneSelf {
			folded, text = append(folded, lower(text[0])), text[1:]
			continue
		}
		r, size := utf8.DecodeRune(text)
		switch plain := norm.NFKD.Properties(text).Decomposition(); {
		case r == 'ı' || r == 'İ':
			folded = append(folded, 'i')
		case plain != nil && len(plain) <= maxDecomposition:
			for _, b := range plain {
				folded = append(folded, lower(b))
			}
		case !unicode.Is(unicode.Cf, r):
			folded = append(folded, text[:size]...)
		}
		text = text[size:]
	}
	return folded
}

func fold(text []byte) []byte { return appendFolded(make([]byte, 0, len(text)), text) }

// selectors sit among the arguments of an MCP call, and belong to no tool.
var selectors = []string{"account", "connected_account_id", "version"}

// Names is the set of top-level keys that a tool is known to take.
type Names map[string]struct{}

// NamesOf returns the set of these names and the selectors.
func NamesOf(listed []string) Names {
	names := make(Names, len(listed)+len(selectors))
	for _, list := range [][]string{selectors, listed} {
		for _, name := range list {
			names[string(appendSqueezed(nil, []byte(name)))] = struct{}{}
		}
	}
	return names
}

// Has reports whether key is one of the names, in any spelling.
func (n Names) Has(key []byte) bool {
	if len(key) > maxKey {
		return false
	}
	var buffer [maxKey]byte
	_, has := n[string(appendSqueezed(buffer[:0], key))]
	return has
}

// appendSqueezed appends the form that all spellings of a key share to an empty buffer.
func appendSqueezed(buffer, key []byte) []byte {
	for _, b := range appendFolded(buffer, key) {
		if !isSeparator(b) {
			buffer = append(buffer, b)
		}
	}
	return buffer
}
