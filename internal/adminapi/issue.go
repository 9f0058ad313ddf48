package adminapi

import (
	"strings"
	"time"

	"github.com/firma-composio/caddy-firma/internal/audit"
	"github.com/firma-composio/caddy-firma/internal/identity"
)

// Issue signs the token that the request asks for.
func (r TokenRequest) Issue(directory *identity.Directory) (issued IssuedToken, err error) {
	lifetime := time.Duration(min(max(r.TTLSeconds, 0), 1<<32)) * time.Second
	issued.Secret, issued.Token, err = directory.Issue(r.Agent, r.Session, r.Rights, lifetime)
	return issued, err
}

// Event describes the issue of a token for the log. It holds nothing of the secret.
func (t *IssuedToken) Event(by string) audit.Event {
	detail := "until " + t.Expires.UTC().Format(time.RFC3339) + ", grant " + strings.Join(t.Grant, " ")
	if len(t.Scope) > 0 {
		detail += ", scope " + strings.Join(t.Scope, " ")
	}
	return audit.Event{Kind: audit.KindIssue, By: by, Agent: t.Agent, User: t.User, TokenID: t.ID, Detail: detail}
}
