package enforce

import (
	"fmt"
	"strings"

	"github.com/firma-composio/caddy-firma/internal/identity"
	"github.com/firma-composio/caddy-firma/internal/pipeline/action"
)

// CheckScopes refuses a Composio scope that could never match, since it is surely a slip.
func (r Rules) CheckScopes(rights identity.Rights) error {
	for _, text := range rights.Scope {
		scope, err := identity.NormalizeScope(text)
		if err != nil {
			return err
		}
		rest, isComposio := strings.CutPrefix(scope, action.Scheme)
		toolkit, slug, hasSlug := strings.Cut(rest, "/")
		if isComposio {
			err = r.Tools.CheckNamedToolkit(toolkit)
		}
		if isComposio && err == nil && hasSlug && !r.Tools.CanName(scope) {
			err = r.Tools.UnknownTool(slug, toolkit)
		}
		if err != nil {
			return fmt.Errorf("scope %s: %w", scope, err)
		}
	}
	return nil
}
