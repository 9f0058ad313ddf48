package catalogs

import "strings"

// maxCompared bounds how much of a slug is compared with others.
const maxCompared = 128

// ToolkitOf returns the toolkit whose name begins the slug in any case, or "". That may
// be a built-in toolkit which the set does not admit, and the toolkit may have no such tool.
func (s *Set) ToolkitOf(slug string) string {
	slug = strings.ToLower(slug[:min(len(slug), maxCompared)])
	toolkit := ""
	if c := unpinnedFor(strings.ToUpper(slug)); c != nil {
		toolkit = c.toolkit
	}
	for name := range s.catalogs {
		if len(name) > len(toolkit) && strings.HasPrefix(slug, name+"_") {
			toolkit = name
		}
	}
	return toolkit
}

// Nearest returns the set's slug that most resembles this one, among those of the same toolkit, or "".
// It counts shared pairs of letters, which forgives words in another order and is quick enough for a refusal.
func (s *Set) Nearest(slug string) string {
	toolkit := s.ToolkitOf(slug)
	slug = strings.ToUpper(slug[:min(len(slug), maxCompared)])
	if s.Tool(slug) != nil {
		return slug
	}
	// The last underscore is kept, so that a first letter counts as the start of a word.
	tail := func(slug string) string { return slug[min(len(toolkit), len(slug)):] }
	wanted := tail(slug)
	var pairs [64][64]uint8
	for i := 1; i < len(wanted); i++ {
		pairs[wanted[i-1]%64][wanted[i]%64]++
	}
	nearest, best := "", 0.4 // less alike than this is no help
	for tool := range s.ToolsOf(toolkit) {
		left, shared := pairs, 0
		other := tail(tool.Slug)
		for i := 1; i < len(other); i++ {
			if count := &left[other[i-1]%64][other[i]%64]; *count > 0 {
				*count--
				shared++
			}
		}
		likeness := 2 * float64(shared) / float64(len(wanted)+len(other))
		if likeness > best || likeness == best && tool.Slug < nearest {
			nearest, best = tool.Slug, likeness
		}
	}
	return nearest
}
