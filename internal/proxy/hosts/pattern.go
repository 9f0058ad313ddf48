package hosts

import (
	"fmt"
	"slices"
	"strings"

	"golang.org/x/net/idna"
)

// Pattern is a host, "*.domain" for every name under a domain, or "*" for all.
type Pattern string

// ParsePattern normalises a pattern as an operator wrote it.
func ParsePattern(text string) (Pattern, error) {
	if text == "*" {
		return "*", nil
	}
	name, wild := strings.CutPrefix(text, "*.")
	if ascii, err := idna.Lookup.ToASCII(name); err == nil {
		name = ascii
	}
	name, err := Normalize(name)
	if err != nil {
		return "", fmt.Errorf("%q is not a host: write a name without scheme or port, *.example.com or *", text)
	}
	if wild {
		name = "*." + name
	}
	return Pattern(name), nil
}

// Matches reports whether the pattern covers a normalised host.
func (p Pattern) Matches(host string) bool {
	if suffix, wild := strings.CutPrefix(string(p), "*"); wild {
		return strings.HasSuffix(host, suffix)
	}
	return string(p) == host
}

// Overlaps reports whether some host fits both patterns.
func (p Pattern) Overlaps(other Pattern) bool {
	return p.Matches(string(other)) || other.Matches(string(p))
}

// Patterns match when any of them does.
type Patterns []Pattern

// ParsePatterns is ParsePattern for a list.
func ParsePatterns(texts []string) (Patterns, error) {
	patterns := make(Patterns, len(texts))
	for i, text := range texts {
		var err error
		if patterns[i], err = ParsePattern(text); err != nil {
			return nil, err
		}
	}
	return patterns, nil
}

// Match reports whether any pattern covers a normalised host.
func (ps Patterns) Match(host string) bool {
	return slices.ContainsFunc(ps, func(p Pattern) bool { return p.Matches(host) })
}
