package console

import (
	"crypto/sha256"
	"crypto/subtle"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"github.com/firma-composio/caddy-firma/internal/adminapi"
	"github.com/firma-composio/caddy-firma/internal/approval"
)

// tokenHolder is the name under which whoever shows the console's own token decides.
const tokenHolder = "console"

// checkHost refuses a name that another site could have pointed at this address.
// Over TLS the browser has already matched the name with our certificate.
func (s *Server) checkHost(r *http.Request) error {
	host := strings.ToLower(strings.TrimSuffix((&url.URL{Host: r.Host}).Hostname(), "."))
	if _, err := netip.ParseAddr(host); err == nil || host == "localhost" || slices.Contains(s.Hosts, host) {
		return nil
	}
	if r.TLS != nil && strings.EqualFold(r.TLS.ServerName, host) {
		return nil
	}
	return adminapi.Errorf(http.StatusMisdirectedRequest,
		"the console does not answer to this name: use its address, or list the name under `hosts` in firma_console")
}

// checkOrigin refuses what a browser sends for another site, reads included.
func checkOrigin(r *http.Request) error {
	refused := adminapi.Errorf(http.StatusForbidden, "the console takes no requests from other sites")
	if site := r.Header.Get("Sec-Fetch-Site"); site != "" && site != "same-origin" {
		return refused
	}
	if origin := r.Header.Get("Origin"); origin != "" {
		if parsed, err := url.Parse(origin); err != nil || !strings.EqualFold(parsed.Host, r.Host) {
			return refused
		}
	}
	return nil
}

// signIn finds the proxy that a request asks about, and who is asking.
func (s *Server) signIn(r *http.Request, person string) (visit, error) {
	proxies := s.Proxies()
	if len(proxies) == 0 {
		return visit{}, errNoProxy
	}
	credential := bearer(r)
	v, want := visit{Request: r, id: r.URL.Query().Get("id")}, r.URL.Query().Get("proxy")
	for _, proxy := range proxies {
		if proxy.Directory.IsForAgents(credential) {
			return v, adminapi.Errorf(http.StatusUnauthorized,
				"that is an agent's credential, and those never open the console")
		}
		// An approver is named by one proxy, and sees only that one.
		if name, role := s.holder(proxy, credential, person); role != NoRole {
			if v.addresses = append(v.addresses, proxy.Address); v.name == "" || proxy.Address == want {
				v.proxy, v.name = proxy, name
				v.role = role
			}
		}
	}
	switch {
	case v.name == "" && credential == "" && person != "" && len(s.People) > 0:
		return v, adminapi.Errorf(http.StatusForbidden, "%s has no role in this console", person)
	case v.name == "":
		return v, adminapi.Errorf(http.StatusUnauthorized, "that token does not open this console")
	case want != "" && want != v.proxy.Address:
		return v, adminapi.Errorf(http.StatusNotFound, "that proxy is not serving, or this token does not open it")
	}
	return v, nil
}

func bearer(r *http.Request) string {
	header := r.Header.Get("Authorization")
	if strings.HasPrefix(header, "Basic ") { // the web server's business
		return ""
	}
	return strings.TrimPrefix(header, "Bearer ")
}

// holder says who is asking. A credential of ours comes before the web server's word.
func (s *Server) holder(proxy Proxy, credential, person string) (name string, role Role) {
	name, isApprover := proxy.Approvals.Approver(credential)
	shown, want := sha256.Sum256([]byte(credential)), sha256.Sum256([]byte(s.Token))
	switch {
	case isApprover && name == approval.Operator:
		return name, Operator
	case isApprover:
		return name, Approver
	case s.Token != "" && subtle.ConstantTimeCompare(shown[:], want[:]) == 1:
		return tokenHolder, Operator
	default:
		return person, s.People.roleOf(person)
	}
}
