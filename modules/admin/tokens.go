package admin

import (
	"cmp"
	"errors"
	"net/http"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/firma-composio/caddy-firma/internal/adminapi"
	"github.com/firma-composio/caddy-firma/internal/audit"
	"github.com/firma-composio/caddy-firma/internal/identity"
	"github.com/firma-composio/caddy-firma/internal/state"
	"github.com/firma-composio/caddy-firma/modules/app"
)

// tokenBody keeps the user as it was written. One that is empty or null,
// as from an unset variable, must be refused: the token could act as anyone.
type tokenBody struct {
	adminapi.TokenRequest
	User jsontext.Value `json:"user"`
}

func issueToken(site *app.Site, r *http.Request, body tokenBody) (issued adminapi.IssuedToken, err error) {
	request := body.TokenRequest
	if body.User != nil && (json.Unmarshal(body.User, &request.User) != nil || request.User == "") {
		return issued, adminapi.Invalid(
			"user must be a user's id, as a string: leave it out for a token that is bound to no user")
	}
	if err := site.Rules.CheckScopes(request.Rights); err != nil {
		return issued, adminapi.Invalid("%v", err)
	}
	if issued, err = request.Issue(site.Directory); err != nil {
		return issued, tokenFailure(err)
	}
	// A token takes effect when its holder gets it.
	return issued, site.Acts.Loosen(issued.Event(actor(site, r)), func() error { return nil })
}

func tokenFailure(err error) error {
	if errors.Is(err, identity.ErrNoDeployment) {
		return err
	}
	return adminapi.Invalid("%v", err)
}

func revokeToken(
	site *app.Site, r *http.Request, request adminapi.Revocation,
) (revoked adminapi.Revocation, err error) {
	if request.Scope != (adminapi.Scope{}) {
		return request, revokeAll(site, r, request)
	}
	// An id alone does not say when its token expires, so it is kept for as long as any could live.
	token := identity.Token{ID: request.ID, Expires: time.Now().Add(identity.MaxLifetime)}
	if request.Token != "" {
		if token, err = site.Signer.Read(request.Token); err != nil {
			return revoked, tokenFailure(err)
		}
	}
	if !identity.IsTokenID(token.ID) {
		return revoked, adminapi.Invalid(
			"that is neither a token nor a token's id, which is 26 capital letters and digits")
	}
	event := audit.Event{
		Kind: audit.KindRevoke, By: actor(site, r), TokenID: token.ID, Agent: token.Agent, User: token.User,
	}
	return adminapi.Revocation{ID: token.ID}, site.Acts.Tighten(event, func() error {
		return state.Revoke(r.Context(), site.Store, token.ID, token.Expires)
	})
}

func revokeAll(site *app.Site, r *http.Request, request adminapi.Revocation) error {
	if request.Token != "" || request.ID != "" {
		return adminapi.Invalid("name either one token, or an agent or a user")
	}
	scope, err := request.Check()
	if err != nil {
		return err
	}
	return site.RevokeAll(r.Context(), actor(site, r), scope)
}

func resetSession(site *app.Site, r *http.Request, reset adminapi.SessionReset) (adminapi.SessionReset, error) {
	reset.Session = cmp.Or(reset.Session, reset.Agent)
	user, err := identity.CheckSession(reset.Session)
	if err := cmp.Or(identity.CheckName("agent", reset.Agent), err); err != nil {
		return reset, adminapi.Invalid("%v", err)
	}
	event := audit.Event{
		Kind: audit.KindReset, By: actor(site, r), Agent: reset.Agent, Detail: "session " + reset.Session,
	}
	if user != "" { // the log hides a user only in its own field
		event.User, event.Detail = user, "the user's history"
	}
	return reset, site.Acts.Loosen(event, func() error {
		return site.Store.ResetSession(r.Context(), reset.Agent, reset.Session)
	})
}
