package adminapi

import (
	"net/http"
	"strings"

	"github.com/firma-composio/caddy-firma/internal/identity"
	"github.com/firma-composio/caddy-firma/internal/pipeline/action"
	"github.com/firma-composio/caddy-firma/internal/state"
)

// Both paths take a Scope, and answer with the Pauses then in force.
const (
	PausePath  = "/firma/pause"
	ResumePath = "/firma/resume"
)

// Pauses lists the pauses in force, oldest first.
type Pauses struct {
	Pauses []state.Stop `json:"pauses"`
}

// Scope names an agent, a user, both, or with neither everything.
// Its fields are pointers so that an empty name, as from an unset variable, does not pass for everything.
type Scope struct {
	Agent *string `json:"agent,omitzero"`
	User  *string `json:"user,omitzero"`
}

// Check returns the scope if its names are ones that a call could have.
func (s Scope) Check() (scope state.Scope, err error) {
	if s.Agent != nil {
		if scope.Agent, err = *s.Agent, identity.CheckName("agent", *s.Agent); err != nil {
			return scope, Invalid("%v", err)
		}
	}
	if s.User != nil {
		if scope.User = *s.User; strings.TrimSpace(scope.User) == "" || len(scope.User) > action.MaxSelector {
			return scope, Invalid("a user's id must not be blank, or longer than %d bytes", action.MaxSelector)
		}
	}
	return scope, nil
}

// ReadScope returns the scope in a request's body.
func ReadScope(r *http.Request) (state.Scope, error) {
	request, err := ReadBody[Scope](r)
	if err != nil {
		return state.Scope{}, err
	}
	return request.Check()
}
