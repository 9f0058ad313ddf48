package jsontree

import (
	"bytes"
	"encoding/binary"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
)

// quotedTag is no Kind, so that a string which ends at its quote is not confused with one that has a length.
const quotedTag = 0xff

// quoted adds a string that has parsed, in its shortest spelling. Escapes such as \n
// are that already, so most text goes to the hash in long runs, without being unquoted.
func (c *Canonical) quoted(text []byte) {
	_ = c.out.WriteByte(quotedTag)
	for {
		at := nextLongEscape(text)
		if at < 0 {
			c.write(text)
			return
		}
		c.write(text[:at])
		r, size := escaped(text[at:])
		if r < utf8.RuneSelf {
			c.write(shortest[r])
		} else {
			_, _ = c.out.WriteRune(r)
		}
		text = text[at+size:]
	}
}

// nextLongEscape returns where the first \u or \/ begins, or -1.
func nextLongEscape(text []byte) int {
	for at := bytes.IndexByte(text, '\\'); at >= 0 && at < len(text); at++ {
		if text[at] != '\\' || text[at+1] != 'u' && text[at+1] != '/' { // the closing quote keeps at+1 in range
			at += withoutLongEscape(text[at+1:])
		} else if before := at - len(bytes.TrimRight(text[:at], `\`)); before%2 == 0 {
			return at
		}
	}
	return -1
}

// withoutLongEscape returns a length in which no \u or \/ begins. It tests eight places
// at a time, because stopping at each of a mail's line breaks costs five times the hash.
func withoutLongEscape(text []byte) int {
	const ones, highBits = 0x0101010101010101, 0x8080808080808080
	rest := text
	for ; len(rest) > 8; rest = rest[8:] {
		first, second := binary.LittleEndian.Uint64(rest)^(ones*'\\'), binary.LittleEndian.Uint64(rest[1:])
		u, slash := first|(second^(ones*'u')), first|(second^(ones*'/'))
		if ((u-ones)&^u|(slash-ones)&^slash)&highBits != 0 { // a byte of either is zero
			break
		}
	}
	return len(text) - len(rest)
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
