package inspect

import (
	"bytes"
	"net/netip"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/net/idna"
	"mvdan.cc/xurls/v2"

	"github.com/firma-composio/caddy-firma/internal/pipeline/action"
)

const maxHost = 253

// fileExtensions are the top-level domains that far more often end the name of a file.
var fileExtensions = newWordSet("py", "md", "sh", "rs", "pl", "pm", "so", "cc", "tf", "mk", "ml", "ps", "am", "ac",
	"zip", "mov", "java", "mm", "pub", "map")

// linkHosts adds the hosts that text links to.
func (s *scanner) linkHosts(text []byte) {
	each(text, ':', func(i int) int { return s.schemeLink(text, i) })
	each(text, '.', func(i int) int { return s.bareLink(text, i) })
	each(text, '=', func(i int) int { return s.attribute(text, i) })
	each(text, ']', func(i int) int { // a Markdown link with no scheme
		start := skip(text, min(i+2, len(text)), space)
		if c := at(text, i+1); (c == '(' || c == ':') && hasPrefix(text[start:], "//") {
			return s.authority(text, start+2)
		}
		return i
	})
}

// each calls read for each c in text, apart from those before the index that read last returned.
func each(text []byte, c byte, read func(i int) int) {
	for i := 0; i < len(text); {
		n := bytes.IndexByte(text[i:], c)
		if n < 0 {
			return
		}
		i = max(i+n+1, read(i+n))
	}
}

// schemeLink reads the link whose scheme ends at the colon, if there is one.
func (s *scanner) schemeLink(text []byte, colon int) int {
	web := endsWith(text[:colon], "http", "https", "ftp")
	switch c := at(text, colon+1); {
	case hasPrefix(text[colon:], "://") && at(text, colon+3) != '/' && is(at(text, colon-1), alnum):
		return s.authority(text, colon+3)
	case web && hasPrefix(text[colon:], `:\/\/`): // read once its escapes are resolved
	case web && (c == '/' || c == '\\' || is(c, alnum)):
		s.addUnknownHost() // browsers mend such a link, and other readers do not
	}
	return colon
}

// authority adds the host that starts at start in a link in text, and returns where it ends.
func (s *scanner) authority(text []byte, start int) int {
	limit := start
	for limit < len(text) && text[limit] > ' ' && strings.IndexByte("/?#<>", text[limit]) < 0 {
		limit++
	}
	end := until(text[:limit], start, linkEnd)
	if at(text, start) == '[' {
		end = start + bytes.IndexByte(text[start:limit], ']') + 1
	}
	// Some readers end the link at punctuation, and others read on to a different host.
	rest := text[end:limit]
	if bytes.IndexByte(rest, '@') >= 0 || at(rest, 1) == '.' && is(at(rest, 2), alnum) {
		s.addUnknownHost()
	} else if host := bytes.TrimRightFunc(text[start:end], endsSentence); len(host) > 0 {
		s.addHost(host, canonicalAuthority)
	}
	return end
}

func endsSentence(r rune) bool {
	return r != ']' && (unicode.IsPunct(r) || unicode.IsSpace(r) || r == '~')
}

// attribute reads the HTML attribute around the equals sign, if it holds a link.
func (s *scanner) attribute(text []byte, equals int) int {
	name := text[:skipBack(text, equals, space)]
	if !endsWith(name, "href", "src", "action", "background", "poster", "srcset") {
		return equals
	}
	start := skip(text, equals+1, space)
	closer := at(text, start)
	var value []byte
	if closer == '"' || closer == '\'' {
		value, _, _ = bytes.Cut(text[start+1:], []byte{closer})
	} else {
		value = text[start:until(text, start, linkEnd)]
	}
	end := start + len(value)
	// Browsers drop tabs and line breaks anywhere in a link, and take a backslash for a slash.
	link := strings.TrimFunc(asBrowsersRead.Replace(string(value)), func(r rune) bool { return r <= ' ' })
	scheme, rest, found := strings.Cut(link, ":")
	if !found || strings.ContainsAny(scheme, "/?#") {
		scheme, rest = "", link
	}
	rest, hasHost := strings.CutPrefix(rest, "//")
	if n := strings.IndexAny(rest, "/?#"); n >= 0 {
		rest = rest[:n]
	}
	switch scheme = strings.ToLower(scheme); {
	case hasHost:
		s.addHost([]byte(rest), canonicalAuthority)
	case scheme == "data" && rest == "image":
	case slices.Contains([]string{"http", "https", "javascript", "vbscript", "data"}, scheme):
		s.addUnknownHost()
	}
	return end
}

var asBrowsersRead = strings.NewReplacer("\t", "", "\n", "", "\r", "", `\`, "/")

// bareLink reads the name around a dot, and adds it if mail and chat clients would link it.
func (s *scanner) bareLink(text []byte, firstDot int) int {
	start, end := labelStart(text, firstDot), domainEnd(text, firstDot)
	if start == firstDot || end == firstDot {
		return firstDot
	}
	host := text[start:end]
	suffix := host[bytes.LastIndexByte(host, '.')+1:]
	left, right := at(text, start-1), at(text, end)
	hasPath := right == '/' || right == '?' && is(at(text, end+1), alnum) || right == ':' && is(at(text, end+1), digit)
	switch {
	case endsWith(text[:start], "://"): // schemeLink has read it
	case left == '@' && !hasPath, left == '%', at(text, skip(upTo(text, end, 64), end, alnum|mailboxSign)) == '@':
		return end
	case hasPrefix(host, "www.") && len(host) > len(suffix)+4,
		isTopLevelDomain(suffix) && (right == '/' || !fileExtensions.has(suffix)),
		hasPath && bytes.Count(host, []byte(".")) == 3 && skip(host, 0, digit|dot) == len(host):
		s.addHost(host, canonicalHost)
	default:
		return end
	}
	if hasPath {
		return until(text, end, linkEnd|nonASCII)
	}
	return end
}

func isLabelRune(r rune) bool {
	if r < utf8.RuneSelf {
		return is(byte(r), tokenChar)
	}
	// Text in scripts that have no spaces runs right up to a link.
	return (unicode.IsLetter(r) || unicode.IsMark(r)) && !unicode.In(r, unicode.Han, unicode.Hiragana, unicode.Katakana)
}

func labelStart(text []byte, end int) int {
	start := len(bytes.TrimRightFunc(text[:end], isLabelRune))
	if start == end {
		start = len(bytes.TrimRightFunc(text[:end], unicode.IsLetter))
	}
	return skip(text[:end], start, joiner)
}

// domainEnd returns the end of the labels that follow the dot or @ at i.
func domainEnd(text []byte, i int) int {
	for {
		end := len(text) - len(bytes.TrimLeftFunc(text[i+1:], isLabelRune))
		if end = skipBack(text, end, joiner); end <= i+1 {
			return i
		}
		if i = end; at(text, i) != '.' {
			return i
		}
	}
}

// isTopLevelDomain uses only the lists of xurls, as its expressions are too slow to run on every call.
func isTopLevelDomain(label []byte) bool {
	if len(label) < 2 || !is(label[0], letter|nonASCII) {
		return false
	}
	name := strings.ToLower(string(label))
	_, found := slices.BinarySearch(xurls.TLDs, name)
	return found || strings.HasPrefix(name, "xn--") || slices.Contains(xurls.PseudoTLDs, name)
}

// canonicalAuthority returns the host of an authority. One with a user name is unknown: people take it for the host.
func canonicalAuthority(authority string) string {
	if i := strings.LastIndexByte(authority, ':'); i >= 0 && strings.Trim(authority[i+1:], "0123456789") == "" {
		authority = authority[:i]
	}
	return canonicalHost(authority)
}

var (
	currentIDNA = idna.New(idna.MapForLookup(), idna.StrictDomainName(false), idna.CheckHyphens(false))
	oldIDNA     = idna.New(idna.MapForLookup(), idna.StrictDomainName(false), idna.CheckHyphens(false),
		idna.Transitional(true))
)

func canonicalHost(host string) string {
	if len(host) > maxHost {
		return action.Unknown
	}
	ascii, err := currentIDNA.ToASCII(strings.TrimSuffix(host, "."))
	if old, _ := oldIDNA.ToASCII(strings.TrimSuffix(host, ".")); err != nil || old != ascii {
		return action.Unknown
	}
	last := ascii[strings.LastIndexByte(ascii, '.')+1:]
	if last != "" && is(last[0], letter) && skip([]byte(ascii), 0, tokenChar|dot) == len(ascii) {
		return ascii
	}
	// Readers differ on an address in octal, in hexadecimal or as one number.
	if ip, err := netip.ParseAddr(strings.Trim(ascii, "[]")); err == nil && ip.Zone() == "" {
		return ip.String()
	}
	return action.Unknown
}
