package approval

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/firma-composio/caddy-firma/internal/adminapi"
	"github.com/firma-composio/caddy-firma/internal/audit"
	"github.com/firma-composio/caddy-firma/internal/spelling"
	"github.com/firma-composio/caddy-firma/internal/state"
)

// Standing is an approval that also covers later calls. It answers @step_up rules, and no other.
type Standing struct {
	// ID is that of the request which was approved.
	ID      string    `json:"id"`
	Agent   string    `json:"agent"`
	By      string    `json:"by"`
	Granted time.Time `json:"granted"`
	Expires time.Time `json:"expires"`
	// Scopes has one entry for each action that needed the approval.
	Scopes []Scope `json:"scopes"`
}

// ForSession is the Decision.For that ends with the session.
const ForSession = "session"

const (
	day = 24 * time.Hour
	// Sessions are seldom ended, so an approval for one has a time limit too.
	sessionLasts = day
	maxStanding  = 30 * day
	// maxScopes is the size in bytes that leaves room in a record for the rest of a Standing.
	maxScopes = state.MaxValue - 2*state.MaxName - 512
)

var standingTable = state.Table{
	Name: "standing_approvals", Bound: state.DefaultBounds["standing_approvals"], Durable: true,
}

var errNoStanding = adminapi.Errorf(http.StatusNotFound, "no such standing approval: it was revoked or has expired")

func parseLifetime(text string) (time.Duration, error) {
	if text == ForSession {
		return sessionLasts, nil
	}
	lasts, ok := spelling.Duration(text)
	if !ok || lasts <= 0 || lasts > maxStanding {
		return 0, adminapi.Invalid(
			"an approval stands for `session`, or for a time of up to 30d such as 8h, not for %q", text)
	}
	return lasts, nil
}

// newStanding returns the standing approval that a decision asks for, or why there can be none.
func newStanding(request Request, decision Decision) (*Standing, error) {
	lasts, err := parseLifetime(decision.For)
	if err != nil {
		return nil, err
	}
	now := time.Now()
	standing := &Standing{ID: request.ID, Agent: request.Agent, By: decision.By, Granted: now, Expires: now.Add(lasts)}
	for _, a := range request.Actions {
		switch {
		case a.Scope == nil:
			continue
		case a.Scope.Never != "":
			return nil, adminapi.Invalid("this request can only be approved once: %s", a.Scope.Never)
		case a.Scope.Unknown && !decision.IncludeUnknown:
			return nil, adminapi.Invalid(
				"it cannot be told whom this request reaches, so a standing approval would cover " +
					"anyone: approve it once, or say so with include_unknown (--include-unknown)")
		}
		scope := *a.Scope
		if decision.For != ForSession {
			scope.Session = ""
		}
		standing.Scopes = append(standing.Scopes, scope)
	}
	switch {
	case len(standing.Scopes) == 0:
		return nil, adminapi.Invalid("this request can only be approved once: its arguments were lost")
	case encodedSize(standing.Scopes) > maxScopes:
		return nil, adminapi.Invalid("this request can only be approved once: it is too large")
	}
	return standing, nil
}

func encodedSize[T any](value T) int {
	encoded, _ := json.Marshal(value, jsontext.AllowInvalidUTF8(true)) // strings cannot fail
	return len(encoded)
}

// IsForSession reports whether the approval covers one session only.
func (s *Standing) IsForSession() bool { return s.Scopes[0].Session != "" }

// logDetail is what the decision's event says of it.
func (s *Standing) logDetail() string {
	detail := "standing until " + s.Expires.UTC().Format(time.RFC3339)
	if s.IsForSession() {
		detail += ", in this session"
	}
	if slices.ContainsFunc(s.Scopes, func(scope Scope) bool { return scope.Unknown }) {
		detail += ", including unknown reach"
	}
	return detail
}

func (s *Service) grant(ctx context.Context, standing *Standing) error {
	record := state.Record{Key: standing.ID, Owner: standing.Agent, Expires: standing.Expires}
	if err := putSealed(ctx, s, standingTable, record, standing); err != nil {
		return fmt.Errorf("the request is approved once, but the standing approval was not saved: %w", err)
	}
	return nil
}

// Standing lists the standing approvals, newest first.
func (s *Service) Standing(ctx context.Context) ([]Standing, error) {
	records, err := s.store.List(ctx, standingTable)
	return s.openStanding(records), err
}

func (s *Service) openStanding(records []state.Record) (list []Standing) {
	for _, record := range records {
		if standing := new(Standing); unseal(s, record, standing) {
			list = append(list, *standing)
		}
	}
	slices.SortFunc(list, func(a, b Standing) int { return b.Granted.Compare(a.Granted) })
	return list
}

// Revoke ends a standing approval in an approver's name.
func (s *Service) Revoke(ctx context.Context, id, by string) (Standing, error) {
	records, err := s.store.Get(ctx, standingTable, id)
	if err != nil {
		return Standing{}, err
	}
	found := s.openStanding(records)
	if len(found) == 0 {
		return Standing{}, errNoStanding
	}
	standing := found[0]
	event := audit.Event{
		Kind: audit.KindRevoke, By: by, ApprovalID: id, Agent: standing.Agent,
		Resource: standing.Scopes[0].Resource, User: standing.Scopes[0].User,
	}
	return standing, s.Acts.Tighten(event, func() error { return s.store.Delete(ctx, standingTable, id) })
}
