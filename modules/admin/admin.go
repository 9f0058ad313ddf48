// Package admin serves /firma/ in Caddy's admin API.
package admin

import (
	"errors"
	"net/http"

	"github.com/caddyserver/caddy/v2"
	"github.com/go-json-experiment/json"

	"github.com/firma-composio/caddy-firma/internal/adminapi"
	"github.com/firma-composio/caddy-firma/internal/approval"
	"github.com/firma-composio/caddy-firma/modules/app"
)

func init() { caddy.RegisterModule(new(API)) }

// API reports on the proxy, issues and revokes tokens, and takes approvers' decisions.
type API struct{}

// CaddyModule returns the Caddy module information.
func (*API) CaddyModule() caddy.ModuleInfo {
	return caddy.ModuleInfo{ID: "admin.api.firma", New: func() caddy.Module { return new(API) }}
}

// Routes returns the endpoints.
func (*API) Routes() []caddy.AdminRoute {
	return []caddy.AdminRoute{
		route("GET "+adminapi.StatusPath, func(site *app.Site, r *http.Request) (adminapi.Status, error) {
			return site.Status(r.Context()), nil
		}),
		route("POST "+adminapi.TokensPath, withBody(issueToken)),
		route("POST "+adminapi.RevokePath, withBody(revokeToken)),
		route("POST "+adminapi.PausePath, changePause((*app.Site).Pause)),
		route("POST "+adminapi.ResumePath, changePause((*app.Site).Resume)),
		route("POST "+adminapi.ResetSessionPath, withBody(resetSession)),
		approverRoute("GET "+adminapi.ApprovalsPath, listPending),
		approverRoute("GET "+adminapi.ApprovalsPath+"/{id}", findApproval),
		approverRoute("POST "+adminapi.ApprovalsPath+"/{id}/{decision}", decideApproval),
		approverRoute("GET "+adminapi.RecentApprovalsPath, list((*approval.Service).Recent)),
		approverRoute("GET "+adminapi.StandingApprovalsPath, list((*approval.Service).Standing)),
		approverRoute("POST "+adminapi.StandingApprovalsPath+"/{id}/revoke", revokeStanding),
		route("POST "+adminapi.CheckpointPath, func(site *app.Site, r *http.Request) (adminapi.Checkpoint, error) {
			note, err := site.Log.Checkpoint(r.Context())
			return adminapi.Checkpoint{Note: string(note)}, err
		}),
		route("POST "+adminapi.RotateKeyPath, func(site *app.Site, r *http.Request) (adminapi.Key, error) {
			id, err := site.Log.RotateKey(r.Context())
			return adminapi.Key{ID: id}, err
		}),
	}
}

func route[Result any](pattern string, serve func(*app.Site, *http.Request) (Result, error)) caddy.AdminRoute {
	return caddy.AdminRoute{Pattern: pattern, Handler: caddy.AdminHandlerFunc(
		func(w http.ResponseWriter, r *http.Request) error {
			var result Result
			site, err := chosenSite(r)
			if err == nil {
				result, err = serve(site, r)
			}
			if err != nil {
				return caddy.APIError{HTTPStatus: adminapi.HTTPStatus(err), Err: err}
			}
			w.Header().Set("Content-Type", "application/json")
			return json.MarshalWrite(w, result)
		})}
}

func chosenSite(r *http.Request) (*app.Site, error) {
	live := app.Live()
	if live == nil || len(live.Sites) == 0 {
		return nil, errors.New("no firma proxy is serving")
	}
	want := r.URL.Query().Get("proxy")
	for _, site := range live.Sites {
		if want == "" || site.ListensOn(want) {
			return site, nil
		}
	}
	return nil, adminapi.Errorf(http.StatusNotFound, "no firma proxy listens on %q", want)
}

// withBody decodes a request's body for a route that takes one.
func withBody[Body, Result any](
	serve func(*app.Site, *http.Request, Body) (Result, error),
) func(*app.Site, *http.Request) (Result, error) {
	return func(site *app.Site, r *http.Request) (result Result, err error) {
		body, err := adminapi.ReadBody[Body](r)
		if err != nil {
			return result, err
		}
		return serve(site, r, body)
	}
}

// Interface guards
var (
	_ caddy.AdminRouter = (*API)(nil)
	_ caddy.Provisioner = (*API)(nil)
)
