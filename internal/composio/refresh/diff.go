package refresh

import (
	"maps"
	"reflect"

	"github.com/firma-composio/caddy-firma/catalogs"
)

// Change is how one tool differs between two catalogs.
type Change struct {
	Slug string `json:"slug"`
	// Old and New are nil where the tool is not in that catalog.
	Old *catalogs.Entry `json:"old"`
	New *catalogs.Entry `json:"new"`
	// Fields names what differs, when the tool is in both: keys of the entry, and "parameters".
	Fields []string `json:"fields"`
}

// Diff returns the changes that bear on decisions, by slug. Prose is not compared,
// and parameters only where both locks know them.
func Diff(before, after *Pair) []Change {
	var changes []Change
	for _, slug := range sortedKeys(before.Tools, after.Tools) {
		change := Change{Slug: slug, Old: before.Tools[slug], New: after.Tools[slug]}
		if change.Old != nil && change.New != nil {
			note := func(field string, same bool) {
				if !same {
					change.Fields = append(change.Fields, field)
				}
			}
			was, is := before.digests()[slug], after.digests()[slug]
			note("class", change.Old.Class == change.New.Class)
			note("effects", reflect.DeepEqual(change.Old.Effects, change.New.Effects))
			note("reach", reflect.DeepEqual(change.Old.Reach, change.New.Reach))
			note("arguments", reflect.DeepEqual(change.Old.Arguments, change.New.Arguments))
			note("aliases", maps.Equal(change.Old.Aliases, change.New.Aliases))
			note("complete", change.Old.Complete == change.New.Complete)
			note("learn", reflect.DeepEqual(change.Old.Learn, change.New.Learn))
			note("stored", reflect.DeepEqual(change.Old.Stored, change.New.Stored))
			note("parameters", was == is || was == "" || is == "")
			if change.Fields == nil {
				continue
			}
		}
		changes = append(changes, change)
	}
	return changes
}
