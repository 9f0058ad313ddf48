package arguments

import (
	"bytes"
	"cmp"
	"slices"
	"strings"

	"github.com/firma-composio/caddy-firma/internal/jsontree"
	"github.com/firma-composio/caddy-firma/internal/pipeline/action"
	"github.com/firma-composio/caddy-firma/internal/spelling"
)

// Stored says that a tool acts on something which the service keeps, and which a result may have described.
type Stored struct {
	As Fact `json:"as"`
	// ID is the argument that names it. With none, it could be any.
	ID Path `json:"id,omitzero"`
	// In is the argument that names its mailbox or calendar.
	In Path `json:"in,omitzero"`
	// Changes means that the tool can add people or text to it.
	Changes bool `json:"changes,omitzero"`
}

// Validate reports a declaration that could not be read.
func (s *Stored) Validate() error {
	if valid := []Fact{FactDraft, FactEvent, FactChannel}; !slices.Contains(valid, s.As) {
		return spelling.Unknown("stored thing", string(s.As), valid)
	}
	return validatePaths(s.ID, s.In)
}

// validatePaths checks the paths that are given.
func validatePaths(paths ...Path) (err error) {
	for _, path := range paths {
		if path != "" {
			err = cmp.Or(err, path.Validate())
		}
	}
	return err
}

// Identify returns the thing's id and its container. It reports false if a server could take the call to mean another.
func (rules *Rules) Identify(stored *Stored, arguments action.Arguments) (id, in string, ok bool) {
	if rules == nil || stored.ID == "" {
		return "", "", false
	}
	for key, value := range arguments.JSON.Members() {
		namesID := bytes.HasSuffix(bytes.TrimSuffix(bytes.ToLower(key), []byte("s")), []byte("id"))
		if namesID && value.IsSet() && !rules.known.Has(key) {
			return "", "", false
		}
	}
	id, idIsClear := soleText(arguments, stored.ID)
	in, inIsClear := Container(arguments, stored.In)
	return id, in, id != "" && idIsClear && inIsClear
}

// Container returns the mailbox or calendar that an argument names, or "" for the user's own.
func Container(arguments action.Arguments, path Path) (name string, ok bool) {
	if path == "" {
		return "", true
	}
	if name, ok = soleText(arguments, path); name == "me" || name == "primary" {
		name = ""
	}
	return strings.ToLower(name), ok
}

// soleText returns an argument's text, or "" if it is left out. It reports false if it has any other form.
func soleText(arguments action.Arguments, path Path) (text string, ok bool) {
	r, count := newReader(arguments), 0
	seen := r.each(r.root, path, func(v jsontree.Value) {
		text = v.Text()
		count++
	})
	return text, !r.opaque && !seen.unclear && (count == 0 || count == 1 && text != "")
}

// ReachBesideStored is Reach without the people whom only the stored thing names. It reports whether they are reached.
func (rules *Rules) ReachBesideStored(arguments action.Arguments) (reach action.Reach, reachesStored bool) {
	a := audience{reader: newReader(arguments), besideStored: true}
	reach, _ = rules.readReach(&a)
	return reach, a.reachesStored
}
