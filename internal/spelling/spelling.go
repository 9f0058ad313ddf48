// Package spelling reads words as people type them: it finds the valid word
// that a mistyped one most resembles, and reads lengths of time.
package spelling

import (
	"fmt"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
	"github.com/dustin/go-humanize/english"
)

// Nearest returns the candidate closest to word, ignoring case, or "" if there are none.
func Nearest[S ~string](word string, candidates []S) string {
	word = strings.ToLower(word[:min(len(word), 200)])
	nearest, least := "", -1
	for _, candidate := range candidates {
		if d := levenshtein.ComputeDistance(word, strings.ToLower(string(candidate))); least < 0 || d < least {
			nearest, least = string(candidate), d
		}
	}
	return nearest
}

// Likely returns the candidate that word was probably meant to be, or "" if none resembles it.
func Likely[S ~string](word string, candidates []S) string {
	word = strings.ToLower(word[:min(len(word), 200)])
	nearest := Nearest(word, candidates)
	if 2*levenshtein.ComputeDistance(word, strings.ToLower(nearest)) <= max(len(word), len(nearest)) {
		return nearest
	}
	const shortest = 3
	return Nearest(word, slices.DeleteFunc(slices.Clone(candidates), func(candidate S) bool {
		other := strings.ToLower(string(candidate))
		return min(len(word), len(other)) < shortest ||
			!strings.Contains(other, word) && !strings.HasPrefix(word, other)
	}))
}

// maxListed is the most valid words that an error lists.
const maxListed = 12

// Unknown returns the error for a word that is not among the valid ones of its kind.
func Unknown[S ~string](kind, word string, valid []S) error {
	if likely := Likely(word, valid); likely != "" {
		return fmt.Errorf("unknown %s %q, did you mean %q?", kind, word, likely) //nolint:staticcheck // a question
	}
	if len(valid) == 0 || len(valid) > maxListed {
		return fmt.Errorf("unknown %s %q", kind, word)
	}
	words := make([]string, len(valid))
	for i, candidate := range valid {
		words[i] = string(candidate)
	}
	return fmt.Errorf("unknown %s %q: use %s", kind, word, english.WordSeries(words, "or"))
}
