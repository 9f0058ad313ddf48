package console

import (
	"bytes"
	"slices"
	"strings"
	"time"

	"github.com/firma-composio/caddy-firma/internal/adminapi"
	"github.com/firma-composio/caddy-firma/internal/audit"
)

// A search picks lines of the log without decoding them. A line must pass every test.
type search []func(audit.Raw) bool

func (s search) matches(line audit.Raw) bool {
	for _, passes := range s {
		if !passes(line) {
			return false
		}
	}
	return true
}

// searchOf reads the filters in a request's query.
func searchOf(v visit) (s search, err error) {
	query := v.URL.Query()
	if user := query.Get("user"); user != "" {
		s = append(s, memberIs("user", v.proxy.Selectors.Spellings(audit.User, []string{user})...))
	}
	for _, name := range []string{"agent", "outcome"} {
		if value := query.Get(name); value != "" {
			s = append(s, memberIs(name, value))
		}
	}
	for name, wantsEarlier := range map[string]bool{"since": false, "until": true} {
		if query.Get(name) == "" {
			continue
		}
		bound, err := time.Parse(time.RFC3339, query.Get(name))
		if err != nil {
			return nil, adminapi.Invalid("%s must be a time like 2026-08-01T12:00:00Z", name)
		}
		s = append(s, func(line audit.Raw) bool { return line.Time("time").Before(bound) == wantsEarlier })
	}
	if wanted := category(query.Get("decision")); wanted != "" {
		s = append(s, func(line audit.Raw) bool { return categoryOf(line) == wanted })
	}
	if text := query.Get("text"); strings.TrimSpace(text) != "" {
		s = append(s, mentions(text))
	}
	return s, nil
}

func memberIs(name string, values ...string) func(audit.Raw) bool {
	for i, value := range values {
		values[i] = audit.Written(value)
	}
	return func(line audit.Raw) bool { return slices.Contains(values, string(line.Member(name))) }
}

// mentions finds a request's id, or every word of text somewhere in a tool, class, reason or rule.
func mentions(text string) func(audit.Raw) bool {
	words, id := wordsOf(text), strings.TrimSpace(text)
	for i, word := range words {
		words[i] = audit.Written(word)
	}
	// A log repeats a few combinations of those members, so each is searched once.
	const maxKnown = 10_000
	known := map[string]bool{}
	return func(line audit.Raw) bool {
		if string(line.Member("request_id")) == id {
			return true
		}
		key := describedPart(line)
		found, ok := known[string(key)]
		if !ok {
			var members []byte
			for _, name := range []string{"resource", "class", "also", "reason", "policies"} {
				members = append(append(members, line.Member(name)...), ' ')
			}
			if found = hasWords(strings.ToLower(string(members)), words); len(known) < maxKnown {
				known[string(key)] = found
			}
		}
		return found
	}
}

// describedPart cuts a line down to the run of members from the agent to the rules, as far as it can.
func describedPart(line []byte) []byte {
	line = line[max(bytes.Index(line, []byte(`gent":"`)), 0):]
	line, _, _ = bytes.Cut(line, []byte(`policy_digest":"`))
	return line
}

func wordsOf(text string) []string { return strings.Fields(strings.ToLower(text)) }

func hasWords(lowerText string, words []string) bool {
	return !slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(lowerText, word) })
}
