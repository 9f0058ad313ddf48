package app

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"time"

	"github.com/firma-composio/caddy-firma/internal/adminapi"
	"github.com/firma-composio/caddy-firma/internal/audit"
	"github.com/firma-composio/caddy-firma/internal/identity"
	"github.com/firma-composio/caddy-firma/internal/state"
)

func scopeEvent(kind audit.Kind, by string, scope state.Scope) audit.Event {
	return audit.Event{Kind: kind, By: by, Agent: scope.Agent, User: scope.User}
}

// Pause refuses the scope's calls on every replica until Resume.
func (s *Site) Pause(ctx context.Context, by string, scope state.Scope) error {
	return s.Acts.Tighten(scopeEvent(audit.KindPause, by, scope), func() error {
		return state.Pause(ctx, s.Store, state.Stop{Scope: scope, By: by, Since: time.Now()})
	})
}

// Resume lifts the pause that has exactly this scope.
func (s *Site) Resume(ctx context.Context, by string, scope state.Scope) error {
	stops := s.Store.Stops()
	if stops == nil {
		return errors.New("the proxy has not reached its state since it started")
	}
	if !slices.ContainsFunc(stops.Pauses(), func(pause state.Stop) bool { return pause.Scope == scope }) {
		return adminapi.Errorf(http.StatusConflict, "there is no pause on %s", scope)
	}
	return s.Acts.Loosen(scopeEvent(audit.KindResume, by, scope), func() error {
		return state.Resume(ctx, s.Store, scope)
	})
}

// RevokeAll ends every token that has been issued for the scope so far.
func (s *Site) RevokeAll(ctx context.Context, by string, scope state.Scope) error {
	event := scopeEvent(audit.KindRevoke, by, scope)
	event.Detail = "all tokens issued so far"
	return s.Acts.Tighten(event, func() error {
		stop := state.Stop{Scope: scope, By: by, Since: time.Now()}
		return state.RevokeAll(ctx, s.Store, stop, identity.MaxLifetime)
	})
}

func (s *Site) mode() string {
	if s.Monitor {
		return "monitor"
	}
	return "enforce"
}

// recordLoad gives the config its event. A load cannot be refused this late, and need not be:
// while the log cannot be written nothing is sent, and the event is written as soon as it heals.
func (s *Site) recordLoad() {
	event := audit.Event{
		Kind: audit.KindConfig, By: "caddy",
		PolicyDigest: s.Rules.Policy.Digest(), CatalogDigest: s.Rules.Tools.Digest(),
		// The digest is keyed, because a JSON config may hold a secret.
		Detail: s.mode() + " mode, options " + s.Selectors.Digest("options", string(s.Options)),
	}
	if trial := s.Rules.Trial; trial != nil {
		event.Detail += ", trial " + trial.Digest()
	}
	s.Options = nil
	_ = s.Acts.Tighten(event, func() error { return nil })
}
