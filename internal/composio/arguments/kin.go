package arguments

import (
	"slices"
	"strings"
)

// Two keys are akin when they share the stem of a word, or have words of one family.
var (
	peopleWords  = stemsOf("to cc bcc recipient email mail address domain guest attendee invitee participant member")
	channelWords = stemsOf("to recipient channel conversation room chat dm user")
	userWords    = stemsOf("to recipient user member invitee participant email")
	linkWords    = stemsOf("url uri link href host domain endpoint webhook callback")

	families = [][]string{
		peopleWords,
		stemsOf("delete remove trash archive purge erase destroy discard"),
		stemsOf("send notify"),
		stemsOf("status state"),
		stemsOf("visibility privacy public access share sharing anyone"),
		stemsOf("operation op action mode method"),
	}
	// fillers say nothing of what a key is for.
	fillers = stemsOf("id is in of add new can row self type name list properties extra message")
	// proseWords mark a key such as email_subject, which holds text whatever its other words are.
	proseWords = stemsOf("subject body title text description note html content")
)

const stemLength = 5

// stemsOf splits a key into words, at separators and capitals, and returns how each begins.
func stemsOf(key string) []string { return withStems(nil, key) }

// withStems returns a new list of the stems and then those of the key.
func withStems(stems []string, key string) []string {
	spaced := make([]byte, 0, 2*maxKey)
	for i := range len(key) {
		if i > 0 && lower(key[i]) != key[i] && lower(key[i-1]) == key[i-1] {
			spaced = append(spaced, ' ')
		}
		spaced = append(spaced, key[i])
	}
	folded := string(appendFolded(make([]byte, 0, 2*maxKey), spaced))
	stems = slices.Grow(slices.Clip(stems), len(key)/2)
	for word := range strings.FieldsFuncSeq(folded, func(r rune) bool { return r < 'a' || r > 'z' }) {
		if len(word) > 2 {
			word = strings.TrimSuffix(word, "s")
		}
		stems = append(stems, word[:min(len(word), stemLength)])
	}
	return stems
}

func shareAny(a, b []string) bool {
	return slices.ContainsFunc(a, func(stem string) bool { return slices.Contains(b, stem) })
}

// findKin returns the stems that make a key akin to each path that the rules read.
func (rules *Rules) findKin() map[Path][]string {
	kin := map[Path][]string{}
	add := func(path Path, more []string) {
		own := stemsOf(string(path[strings.LastIndexByte(string(path), '.')+1:]))
		own = slices.DeleteFunc(own, func(stem string) bool { return slices.Contains(fillers, stem) })
		all := slices.Concat(kin[path], own, more)
		for _, family := range families {
			if shareAny(own, family) {
				all = append(all, family...)
			}
		}
		kin[path] = sorted(all)
	}
	for _, effect := range rules.effects {
		add(effect.When, nil)
	}
	for _, target := range rules.targets {
		add(target.When, nil)
		for _, path := range target.Paths {
			add(path, target.As.words())
		}
	}
	return kin
}

func (k Kind) words() []string {
	switch k {
	case Channel:
		return channelWords
	case User:
		return userWords
	case Host, URL:
		return linkWords
	case Calendar:
		return nil
	default:
		return peopleWords
	}
}
