// Package console is the operator's page and the API behind it.
//
// The page polls, so nothing stays open across a reload or a stop. It shows its token
// as a bearer credential, which a browser never attaches for another site.
package console

import (
	"cmp"
	"context"
	"embed"
	"errors"
	"io/fs"
	"net/http"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/firma-composio/caddy-firma/internal/adminapi"
	"github.com/firma-composio/caddy-firma/internal/approval"
	"github.com/firma-composio/caddy-firma/internal/audit"
	"github.com/firma-composio/caddy-firma/internal/identity"
	"github.com/firma-composio/caddy-firma/internal/pipeline/enforce"
	"github.com/firma-composio/caddy-firma/internal/storage/keystore"
)

// Proxy is what the console reads of one serving proxy.
type Proxy struct {
	Address   string
	Status    func(context.Context) adminapi.Status
	Log       *audit.Log
	Selectors *audit.Selectors
	Acts      *audit.Acts
	Switch    Switch
	Approvals *approval.Service
	Rules     enforce.Rules
	Agents    []identity.Agent
	Directory *identity.Directory
	// Storage holds the keys that the log is verified against.
	Storage keystore.Storage
}

// Server is safe for concurrent use.
type Server struct {
	// Token, if set, is the console's own credential.
	Token string
	// Hosts are the lower-case names that it answers to over plain HTTP.
	Hosts []string
	// People gives roles to those whom the web server has authenticated.
	People People
	// Proxies returns those that are serving now.
	Proxies func() []Proxy
}

//go:embed assets
var embedded embed.FS

var assets, _ = fs.Sub(embedded, "assets") // a valid name cannot fail

// With Trusted Types required and no policy allowed, no script can turn a string into markup.
const contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; " +
	"trusted-types 'none'"

var headers = map[string]string{
	"Content-Security-Policy":      contentPolicy,
	"Cache-Control":                "no-store",
	"Cross-Origin-Resource-Policy": "same-origin",
	"Referrer-Policy":              "no-referrer",
	"X-Content-Type-Options":       "nosniff",
}

// Serve answers a request. Person is whom the web server has authenticated, if anyone.
func (s *Server) Serve(w http.ResponseWriter, r *http.Request, person string) {
	for name, value := range headers {
		w.Header().Set(name, value)
	}
	err := s.checkHost(r)
	switch {
	case err != nil:
	case strings.HasPrefix(r.URL.Path, "/api/"):
		err = serveAPI(w, r, func() (visit, error) { return s.signIn(r, person) })
	case strings.HasPrefix(r.URL.Path, linkAPI):
		err = serveAPI(w, r, func() (visit, error) { return s.followLink(r) })
	case strings.HasPrefix(r.URL.Path, approval.LinkPath):
		http.ServeFileFS(w, r, assets, cmp.Or(strings.TrimPrefix(r.URL.Path, approval.LinkPath), "link.html"))
	default:
		http.FileServerFS(assets).ServeHTTP(w, r)
	}
	if err != nil {
		writeJSON(w, adminapi.HTTPStatus(err), map[string]string{"error": err.Error()})
	}
}

// A visit is one request from someone who has signed in.
type visit struct {
	*http.Request
	proxy Proxy
	// name is what their decisions are recorded under.
	name string
	role Role
	// addresses are those of the proxies that they may see.
	addresses []string
	// id is that of the held request which they ask about.
	id string
}

func serveAPI(w http.ResponseWriter, r *http.Request, signIn func() (visit, error)) error {
	if err := checkOrigin(r); err != nil {
		return err
	}
	v, err := signIn()
	if err != nil {
		return err
	}
	route, ok := routes[r.Method+" "+r.URL.Path]
	switch {
	case !ok:
		return adminapi.Errorf(http.StatusNotFound, "the console has no such endpoint")
	case v.role < route.needs:
		return adminapi.Errorf(http.StatusForbidden, "this needs the role %s, and yours is %s", route.needs, v.role)
	}
	return route.serve(w, v)
}

var routes = map[string]struct {
	needs Role
	serve func(http.ResponseWriter, visit) error
}{
	"GET /api/overview":  {Viewer, endpoint(serveOverview)},
	"GET /api/activity":  {Viewer, endpoint(serveActivity)},
	"GET /api/export":    {Viewer, serveExport},
	"GET /api/plot":      {Viewer, endpoint(servePlot)},
	"GET /api/matrix":    {Viewer, endpoint(serveTools)},
	"GET /api/approvals": {Viewer, endpoint(servePending)},
	"GET /api/requests":  {Viewer, endpoint(serveRequests)},
	"GET /api/recent":    {Viewer, endpoint(serveRecent)},
	"GET /api/acts":      {Viewer, endpoint(serveActs)},
	"POST /api/verify":   {Viewer, endpoint(serveVerify)},
	"GET /api/standing":  {Approver, endpoint(serveStanding)},
	"POST /api/revoke":   {Approver, endpoint(serveRevoke)},
	"POST /api/approve":  {Approver, endpoint(serveDecision(true))},
	"POST /api/reject":   {Approver, endpoint(serveDecision(false))},
	"POST /api/pause":    {Operator, endpoint(serveSwitch(Switch.Pause))},
	"POST /api/resume":   {Operator, endpoint(serveSwitch(Switch.Resume))},
	"POST /api/accept":   {Operator, endpoint(serveAccept)},

	"GET " + linkAPI + "request":  {NoRole, endpoint(serveLinked)},
	"POST " + linkAPI + "approve": {NoRole, endpoint(serveDecision(true))},
	"POST " + linkAPI + "reject":  {NoRole, endpoint(serveDecision(false))},
}

type overview struct {
	Name         string          `json:"name"`
	Role         string          `json:"role"`
	Now          time.Time       `json:"now"`
	Proxies      []string        `json:"proxies"`
	Status       adminapi.Status `json:"status"`
	Verification verification    `json:"verification"`
}

func serveOverview(v visit) (overview, error) {
	status := v.proxy.Status(v.Context())
	if v.role < Approver {
		for i, pause := range status.Pauses {
			status.Pauses[i].User = v.proxy.Selectors.Logged(audit.User, pause.User)
		}
	}
	return overview{
		Name: v.name, Role: v.role.String(), Now: time.Now(), Proxies: v.addresses,
		Status: status, Verification: verificationOf(v.proxy, false),
	}, nil
}

func endpoint[Body any](serve func(visit) (Body, error)) func(http.ResponseWriter, visit) error {
	return func(w http.ResponseWriter, v visit) error {
		body, err := serve(v)
		if err == nil {
			writeJSON(w, http.StatusOK, body)
		}
		return err
	}
}

func writeJSON[Body any](w http.ResponseWriter, status int, body Body) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.MarshalWrite(w, body, jsontext.AllowInvalidUTF8(true)) // fails only when the page has gone
}

var errNoProxy = errors.New("no firma proxy is serving")
