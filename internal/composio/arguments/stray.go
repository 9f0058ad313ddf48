package arguments

import (
	"bytes"
	"iter"
	"regexp"
	"slices"
	"strings"

	"github.com/firma-composio/caddy-firma/internal/jsontree"
)

// A stray is a top-level key that the tool is not known to take. Models often add one, and Composio may
// ignore it or take it for an alias. It matters only where it could: it mentions an address, a link or
// a chat id, it is a switch that is on, or its name is akin to one that a rule reads.
type stray struct {
	key    string
	leaves []leaf
	// unread means that some of the value was past the limits.
	unread bool
}

// A leaf is a string, number or boolean inside a stray, other than an empty or false one.
type leaf struct {
	value jsontree.Value
	// text is the content, trimmed. That of long prose is left as it was written, since few rules need it.
	text    []byte
	isProse bool
	// stems are those of the keys on the way to it.
	stems []string
}

// longText is the size above which a string is worth leaving quoted.
const longText = 4 << 10

// twoWords is how a sentence begins, and no switch, bare value or JSON does.
var twoWords = regexp.MustCompile(`^"\pL+,? \pL`)

// maxLeaves bounds the values that are read in one stray.
const maxLeaves = 128

func (r *reader) strays(known Names) []stray {
	if known == nil || r.opaque {
		return nil
	}
	var strays []stray
	for key, value := range r.root.Members() {
		if value.IsSet() && !known.Has(key) {
			s := stray{key: string(key[:min(len(key), maxKey)])}
			s.unread = !r.collectMember(&s, key, value, nil, 0)
			if s.unread {
				return []stray{s} // it counts as the worst case, to which the others can add nothing
			}
			strays = append(strays, s)
		}
	}
	return strays
}

func (r *reader) collectMember(s *stray, key []byte, v jsontree.Value, stems []string, layers int) bool {
	if len(key) > maxKey || !r.spend(3*nameCost+wideByteCost*len(key)+textCost(key)+stepCost*len(stems)) {
		return false
	}
	return r.collect(s, v, withStems(stems, string(key)), layers)
}

// collect adds the leaves of v, and reports whether it read them all.
func (r *reader) collect(s *stray, v jsontree.Value, stems []string, layers int) bool {
	if len(s.leaves) == maxLeaves || !r.spend(nameCost) {
		return false
	}
	for key, member := range v.Members() {
		if !r.collectMember(s, key, member, stems, layers) {
			return false
		}
	}
	for element := range v.Elements() {
		if !r.collect(s, element, stems, layers) {
			return false
		}
	}
	switch v.Kind() {
	case jsontree.String:
		if raw := v.Raw(); len(raw) > longText && twoWords.Match(raw[:maxKey]) {
			s.leaves = append(s.leaves, leaf{v, raw, true, stems})
			return r.spend(plainByteCost * len(raw))
		}
		inner, text, ok := r.open(v, layers)
		if inner.Kind() != jsontree.Absent {
			return r.collect(s, inner, stems, layers+1)
		}
		if text = bytes.TrimSpace(text); len(text) > 0 {
			s.leaves = append(s.leaves, leaf{v, text, false, stems})
		}
		return ok
	case jsontree.Bool, jsontree.Number:
		if !v.IsFalse() && string(v.Raw()) != "0" {
			s.leaves = append(s.leaves, leaf{v, v.Raw(), false, stems})
		}
	}
	return true
}

// isOn reports whether a server could take the leaf for true.
func (l *leaf) isOn() bool {
	return len(l.text) <= len("true") &&
		slices.ContainsFunc([]string{"true", "yes", "on", "1"}, func(word string) bool {
			return strings.EqualFold(string(l.text), word)
		})
}

// isAkin reports whether the leaf could stand for the path. With no budget left, it could.
func (r *reader) isAkin(l *leaf, path Path, rules *Rules) bool {
	kin := rules.kin()[path]
	return !r.spend(2*stepCost+len(l.stems)*(len(kin)+stepCost)) ||
		shareAny(l.stems, kin) && !shareAny(l.stems, proseWords)
}

// holdsBy reports whether the stray could make the condition hold.
func (r *reader) holdsBy(s *stray, c *Condition, rules *Rules) bool {
	if s.unread {
		return true
	}
	namesPeople := slices.ContainsFunc(rules.targets, func(t Target) bool { return slices.Contains(t.Paths, c.When) })
	for i := range s.leaves {
		var holds bool
		switch l := &s.leaves[i]; {
		case r.isAkin(l, c.When, rules) && r.meets(c, l.value):
			holds = true
		case c.Contains != nil && l.isOn():
			holds = slices.ContainsFunc(c.Contains, func(word string) bool { return shareAny(l.stems, stemsOf(word)) })
		case c.Contains != nil:
			// A bare word may be one of the argument's values. In a sentence it is only a word.
			holds = len(l.text) <= maxKey && !bytes.Contains(l.text, []byte(" ")) && r.mayContain(c, l.text)
		default:
			holds = l.isOn() || namesPeople && r.mentionsAnyone(l, rules)
		}
		if holds || r.budget < 0 {
			return true
		}
	}
	return false
}

// addStray adds whomever the stray could reach.
func (a *audience) addStray(s *stray, rules *Rules) {
	understood := !s.unread
	for i := 0; i < len(s.leaves) && understood; i++ {
		l := &s.leaves[i]
		understood = !l.isOn() && a.eachMention(l, rules, func(kind Kind, word string) {
			if !a.count() || !a.addText(kind, word) {
				a.addUnknown(kind)
			}
		})
	}
	for i := range rules.targets {
		target := &rules.targets[i]
		if understood && target.When != "" && a.holdsBy(s, &target.Condition, rules) {
			a.addTarget(target)
		}
		if !understood || !a.addAkin(s, target, rules) {
			a.addUnknown(target.As)
		}
	}
}

// addAkin reads the leaves that could stand for one of the target's paths, as that target would.
func (a *audience) addAkin(s *stray, target *Target, rules *Rules) bool {
	for i := range s.leaves {
		l := &s.leaves[i]
		akin := slices.ContainsFunc(target.Paths, func(path Path) bool { return a.isAkin(l, path, rules) })
		if akin && (!a.count() || !a.add(target.As, l.value)) {
			return false
		}
	}
	return true
}

func (r *reader) mentionsAnyone(l *leaf, rules *Rules) bool {
	found := false
	return !r.eachMention(l, rules, func(Kind, string) { found = true }) || found
}

// eachMention finds the addresses, links and chat ids in a leaf, and reports whether it read all of it.
func (r *reader) eachMention(l *leaf, rules *Rules, visit func(Kind, string)) bool {
	if !r.spend(stepCost + 3*plainByteCost*len(l.text)) {
		return false
	}
	text := l.text
	if l.isProse {
		text = bytes.TrimSpace(l.value.Bytes())
	}
	for word := range markedWords(text) {
		if len(word) < 2 {
			continue
		}
		if !r.spend(2 * stepCost) {
			return false
		}
		switch word = strings.TrimRight(word, ".:!?'"); {
		case strings.Contains(word, "://"), strings.HasPrefix(word, "www."):
			visit(URL, word)
		case hasAtSign(word) && strings.Contains(word, "."):
			visit(Address, word)
		case isChatID(word):
			for _, target := range rules.targets {
				if target.As == Channel || target.As == User {
					visit(target.As, word)
				}
			}
		}
	}
	return true
}

// markedWords yields the words that hold a mark. Every address, link and chat id does, and most of prose does not.
func markedWords(text []byte) iter.Seq[string] {
	return func(yield func(string) bool) {
		for end := 0; end < len(text); end++ {
			if !isMark[text[end]] {
				continue
			}
			start := end
			for start > 0 && !endsWord[text[start-1]] {
				start--
			}
			for end < len(text) && !endsWord[text[end]] {
				end++
			}
			if !yield(string(text[start:end])) {
				return
			}
		}
	}
}

var isMark = func() (marks [256]bool) {
	for _, mark := range "./#@" + digits {
		marks[mark] = true
	}
	return marks
}()

const digits = "0123456789"

var endsWord = [256]bool{
	' ': true, '\t': true, '\r': true, '\n': true, '"': true, ',': true, ';': true,
	'<': true, '>': true, '(': true, ')': true, '[': true, ']': true, '{': true, '}': true,
}

// isChatID reports whether word looks like #channel, @user or one of Slack's ids.
func isChatID(word string) bool {
	if len(word) > 1 && (word[0] == '#' || word[0] == '@') {
		return true
	}
	return len(word) >= 7 && strings.IndexByte("CDGUW", word[0]) >= 0 &&
		strings.TrimLeft(word, "ABCDEFGHIJKLMNOPQRSTUVWXYZ"+digits) == "" && strings.ContainsAny(word, digits)
}
