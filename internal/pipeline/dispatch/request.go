package dispatch

import (
	"cmp"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/firma-composio/caddy-firma/internal/composio"
	"github.com/firma-composio/caddy-firma/internal/pipeline/exchange"
	"github.com/firma-composio/caddy-firma/internal/proxy/hosts"
)

var (
	noUserAgent = []string{""} // keeps Go from adding its own
	gzipOnly    = []string{"gzip"}
)

// outgoing returns the head of the request as it goes upstream: the client's method,
// path and query, and its headers but for the credential.
func (s *Stage) outgoing(x *exchange.Exchange) *http.Request {
	header := x.Request.Header
	key, overTLS := cmp.Or(x.Caller.APIKey, s.APIKey), x.Kind == exchange.Intercepted
	takesKey := s.Hosts.IsProtected(x.Target.Host) && x.Target.Host != hosts.Login && !x.Call.IsPublic
	if key != "" && x.Admission.WithKey && overTLS && takesKey {
		injectKey(header, x.Target.Host, key)
	}
	restoreMCPSession(x, header)
	if header["User-Agent"] == nil {
		header["User-Agent"] = noUserAgent
	}
	if header["Accept-Encoding"] != nil && (mayRead(x) || s.readsResult(x)) {
		header["Accept-Encoding"] = gzipOnly
	}

	target := s.urlOf(x)
	request := http.Request{Method: x.Request.Method, URL: &target, Host: x.Request.Host, Header: header}
	return request.WithContext(x.Context)
}

const (
	// largeHead is the size of header at which some servers close a whole HTTP/2 connection.
	largeHead = 8000
	// largeBody is the size of body behind which other calls on its connection would wait noticeably.
	largeBody = 256 << 10
)

// isLarge reports whether the request needs a connection of its own, so that it harms no other agent's calls.
func isLarge(x *exchange.Exchange) bool {
	size := len(x.URI)
	for name, values := range x.Request.Header {
		for _, value := range values {
			size += len(name) + len(value)
		}
	}
	return size > largeHead || len(x.Body.Bytes()) > largeBody
}

// urlOf returns a URL that Go writes exactly as the client did. It uses Opaque, because Go would escape Path anew.
func (s *Stage) urlOf(x *exchange.Exchange) url.URL {
	target := url.URL{Scheme: "https", Host: x.Request.Host}
	if x.Kind == exchange.Plain {
		target.Scheme = "http"
	}
	target.Opaque, target.RawQuery, target.ForceQuery = strings.Cut(x.URI, "?")
	// Go takes an Opaque that begins with two slashes for the absolute form, which a parent proxy needs.
	toParent := x.Kind == exchange.Plain && s.Dialer.Parent != nil
	looksAbsolute := strings.HasPrefix(target.Opaque, "//")
	switch {
	case looksAbsolute && !toParent && x.Request.URL.EscapedPath() == target.Opaque:
		target.Opaque = ""
		target.Path = x.Request.URL.Path
		target.RawPath = x.Request.URL.RawPath
	case looksAbsolute, toParent:
		target.Opaque = "//" + target.Host + target.Opaque
	}
	return target
}

// injectKey replaces the client's credentials with the proxy's key. A project key cannot
// stand in for a person's consumer key, or for their token on Connect, so it leaves those.
func injectKey(header http.Header, host, key string) {
	name := "X-Api-Key"
	if host == hosts.Connect || header["X-Consumer-Api-Key"] != nil {
		name = "X-Consumer-Api-Key"
	}
	fits := name == "X-Api-Key" || strings.HasPrefix(key, "ck_")
	for sent := range header {
		isKept := !fits && (sent == name || sent == "Authorization" && host == hosts.Connect)
		for _, credential := range composio.CredentialHeaders {
			if !isKept && composio.SameHeader(sent, credential) {
				delete(header, sent)
			}
		}
	}
	if fits {
		header[name] = []string{key}
	}

	if lines := header["Cookie"]; lines != nil {
		cookies := slices.DeleteFunc(strings.Split(strings.Join(lines, "; "), ";"), func(cookie string) bool {
			name, _, _ := strings.Cut(cookie, "=")
			return strings.EqualFold(strings.TrimSpace(name), composio.CredentialCookie)
		})
		if delete(header, "Cookie"); len(cookies) > 0 {
			header["Cookie"] = []string{strings.TrimSpace(strings.Join(cookies, ";"))}
		}
	}
}
