package console

import (
	"net/http"
	"time"

	"github.com/firma-composio/caddy-firma/internal/adminapi"
	"github.com/firma-composio/caddy-firma/internal/approval"
)

// linkAPI is what the page for one request calls. All of that page is under one path,
// which can be left out of a site's login.
const linkAPI = approval.LinkPath + "api/"

// followLink finds the request that a link opens. Proxies that share their storage take each other's links.
func (s *Server) followLink(r *http.Request) (v visit, err error) {
	refused := errNoProxy
	for _, proxy := range s.Proxies() {
		id, err := proxy.Approvals.ReadLink(bearer(r))
		if err != nil {
			refused = adminapi.Errorf(http.StatusUnauthorized, "%v", err)
			continue
		}
		v = visit{Request: r, proxy: proxy, name: approval.LinkHolder, id: id}
		if found, _ := proxy.Approvals.Lookup(r.Context(), id); len(found) > 0 { // the endpoint reports a failure
			break
		}
	}
	if v.id == "" {
		return v, refused
	}
	if asked := r.URL.Query().Get("id"); asked != "" && asked != v.id {
		return v, adminapi.Errorf(http.StatusForbidden, "this link is for another request")
	}
	return v, nil
}

type linked struct {
	Now     time.Time `json:"now"`
	Request held      `json:"request"`
}

// serveLinked leaves out the actions if the page says that it has them.
func serveLinked(v visit) (linked, error) {
	if v.URL.Query().Has("known") {
		if found, err := v.proxy.Approvals.Lookup(v.Context(), v.id); err == nil && len(found) > 0 {
			return linked{time.Now(), held{Request: found[0]}}, nil
		}
	}
	request, err := v.proxy.Approvals.Find(v.Context(), v.id)
	return linked{time.Now(), layOut(request)}, err
}
