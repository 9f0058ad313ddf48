package admin

import (
	"context"
	"net/http"
	"strings"

	"github.com/caddyserver/caddy/v2"

	"github.com/firma-composio/caddy-firma/internal/adminapi"
	"github.com/firma-composio/caddy-firma/internal/approval"
	"github.com/firma-composio/caddy-firma/modules/app"
)

// approver asks for a credential of its own, since the admin API has no login and an agent may share the host.
func approver(site *app.Site, r *http.Request) (string, error) {
	credential, _ := strings.CutPrefix(r.Header.Get("Authorization"), "Bearer ")
	name, ok := site.Approvals.Approver(credential)
	if !ok {
		return "", adminapi.Errorf(http.StatusUnauthorized,
			"approvals need the operator token or an approver's secret, as a bearer token")
	}
	return name, nil
}

// approverRoute is a route that is served for an approver, whose name it passes on.
func approverRoute[Result any](
	pattern string, serve func(s *approval.Service, r *http.Request, name string) (Result, error),
) caddy.AdminRoute {
	return route(pattern, func(site *app.Site, r *http.Request) (result Result, err error) {
		name, err := approver(site, r)
		if err != nil {
			return result, err
		}
		return serve(site.Approvals, r, name)
	})
}

func list[Item any](
	items func(*approval.Service, context.Context) ([]Item, error),
) func(*approval.Service, *http.Request, string) ([]Item, error) {
	return func(s *approval.Service, r *http.Request, _ string) ([]Item, error) { return items(s, r.Context()) }
}

func listPending(s *approval.Service, r *http.Request, _ string) ([]approval.Request, error) {
	return s.Pending(r.Context())
}

func findApproval(s *approval.Service, r *http.Request, _ string) (approval.Request, error) {
	return s.Find(r.Context(), r.PathValue("id"))
}

func revokeStanding(s *approval.Service, r *http.Request, name string) (approval.Standing, error) {
	return s.Revoke(r.Context(), r.PathValue("id"), name)
}

func decideApproval(s *approval.Service, r *http.Request, name string) (approval.Request, error) {
	verb := r.PathValue("decision")
	if verb != "approve" && verb != "reject" {
		return approval.Request{}, adminapi.Errorf(http.StatusNotFound, "a decision is approve or reject")
	}
	decision, err := approval.ReadDecision(r.Body, verb == "approve", name)
	if err != nil {
		return approval.Request{}, err
	}
	return s.Decide(r.Context(), r.PathValue("id"), decision)
}
