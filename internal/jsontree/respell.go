package jsontree

import (
	"bytes"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
)

// quotedTag is no Kind, so that a string which ends at its quote is not confused with one that has a length.
const quotedTag = 0xff

// quoted adds a string that has parsed, in its shortest spelling. Escapes such as \n
// are that already, so most text goes to the hash in long runs, without being unquoted.
func (c *Canonical) quoted(text []byte) {
	c.pending = append(c.pending, quotedTag)
	for at := 0; ; {
		if at = nextBackslash(text, at); at < 0 {
			c.write(text)
			return
		}
		if text[at+1] != 'u' && text[at+1] != '/' {
			at += 2
			continue
		}
		c.write(text[:at])
		r, size := escaped(text[at:])
		if r < utf8.RuneSelf {
			c.pending = append(c.pending, shortest[r]...)
		} else {
			c.pending = utf8.AppendRune(c.pending, r)
		}
		text, at = text[at+size:], 0
	}
}

func nextBackslash(text []byte, from int) int {
	if text[from] == '\\' { // the closing quote keeps from in range
		return from
	}
	if at := bytes.IndexByte(text[from:], '\\'); at >= 0 {
		return from + at
	}
	return -1
}

// escaped reads the \/ or \u escape that text begins with.
func escaped(text []byte) (r rune, size int) {
	const unit = len(`\u0000`)
	if text[1] == '/' {
		return '/', 2
	}
	if r = hex(text[2:unit]); utf16.IsSurrogate(r) {
		return utf16.DecodeRune(r, hex(text[unit+2:2*unit])), 2 * unit
	}
	return r, unit
}

func hex(digits []byte) (r rune) {
	for _, digit := range digits {
		r = r<<4 | rune(digit&0xf+digit>>6*9) // letters have bit 6 set, and count from 1
	}
	return r
}

// shortest is how each ASCII character is written inside quotes.
var shortest = func() (spellings [utf8.RuneSelf][]byte) {
	for b := range spellings {
		quoted, _ := jsontext.AppendQuote(nil, []byte{byte(b)})
		spellings[b] = quoted[1 : len(quoted)-1]
	}
	return spellings
}()
