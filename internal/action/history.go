package action

import (
	"slices"
	"time"
)

// History is what has happened so far in a capability's session.
type History struct {
	// Seen is nil before the first dispatch.
	Seen *Seen
	// Actions counts dispatched Composio actions, and Denials refused ones.
	Actions, Denials int64
}

// Seen is the sorted sets of classes and resources dispatched in a session.
// It never changes: With returns another, so its address can key a cache.
type Seen struct {
	Classes   []Class
	Resources []string
}

// With returns s with the classes and the resource added, or s itself if it has them.
func (s *Seen) With(resource string, class Class, also ...Class) *Seen {
	var next Seen
	if s != nil {
		next = *s
	}
	next.Resources = insert(next.Resources, resource)
	next.Classes = insert(next.Classes, class)
	for _, further := range also {
		next.Classes = insert(next.Classes, further)
	}
	if s != nil && len(next.Classes) == len(s.Classes) && len(next.Resources) == len(s.Resources) {
		return s
	}
	return &Seen{next.Classes, next.Resources}
}

func insert[T ~string](set []T, item T) []T {
	at, found := slices.BinarySearch(set, item)
	if found {
		return set
	}
	return slices.Insert(slices.Clip(set), at, item)
}

// After returns the history once a has been dispatched.
func (h History) After(a *Action) History {
	h.Seen = h.Seen.With(a.Resource, a.Class, a.Also...)
	h.Actions++
	return h
}

// Limit is a budget: so many matching actions per agent in a sliding window.
type Limit struct {
	// Key identifies the rule across reloads: its @id, or else a digest of its text.
	Key string
	// Rule is the name shown in refusals and the log.
	Rule   string
	Count  int
	Window time.Duration
}
