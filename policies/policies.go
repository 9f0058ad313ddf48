// Package policies holds the Cedar schema and the built-in profiles.
package policies

import (
	"embed"
	"slices"
	"strings"

	"github.com/firma-composio/caddy-firma/internal/suggest"
)

// Schema is the Cedar schema that every policy is validated against.
//
//go:embed firma.cedarschema
var Schema string

// DefaultProfile applies when a configuration names neither a policy nor a profile.
const DefaultProfile = "generic"

// ProfileNames lists the profiles. Each permits all that the one before it does.
var ProfileNames = []string{"read-only", DefaultProfile, "backend"}

//go:embed profiles/*.cedar
var profiles embed.FS

// Profile returns a built-in policy as commented Cedar.
func Profile(name string) (text string, err error) {
	if !slices.Contains(ProfileNames, name) {
		return "", suggest.Unknown("profile", name, ProfileNames)
	}
	raw, err := profiles.ReadFile("profiles/" + name + ".cedar")
	return string(raw), err
}

// SessionGuardID names the rule by which every profile keeps a session from loosening Composio's own controls.
const SessionGuardID = "sessions-keep-composio-controls"

// SessionGuard returns that rule with its comment.
func SessionGuard() string {
	text, _ := Profile(DefaultProfile) // it is built in
	paragraphs := strings.Split(text, "\n\n")
	return paragraphs[slices.IndexFunc(paragraphs, func(p string) bool { return strings.Contains(p, SessionGuardID) })] + "\n"
}
