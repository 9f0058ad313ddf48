package composio

import (
	"bytes"
	"mime"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/firma-composio/caddy-firma/internal/pipeline/action"
)

// CredentialHeaders are the ways in which a client can show Composio a key.
var CredentialHeaders = []string{"X-Api-Key", "X-User-Api-Key", "X-Org-Api-Key", "X-Consumer-Api-Key", "Authorization"}

// CredentialCookie is the cookie that Composio's dashboard signs in with.
const CredentialCookie = "authToken"

// overrideHeaders make some servers act on another method or path than the request's.
var overrideHeaders = []string{
	"X-Http-Method-Override", "X-Http-Method", "X-Method-Override", "X-Original-Url", "X-Rewrite-Url",
}

// methodOverride does the same as a key of the query or the body.
const methodOverride = "_method"

var (
	overriding = unsupported("the request overrides its own method or path", "send the real method and path")
	// Upgrading refuses a protocol upgrade.
	Upgrading = &action.Refusal{
		Code: action.UpgradeUnsupported,
		Why:  "what follows a protocol upgrade cannot be judged", Fix: "use plain HTTP requests",
	}
)

// CheckHeader refuses a request that would not be what its method and path say.
func CheckHeader(header http.Header, query string) *action.Refusal {
	if header["Upgrade"] != nil {
		return Upgrading
	}
	for name := range header {
		for _, override := range overrideHeaders {
			if SameHeader(name, override) {
				return overriding
			}
		}
	}
	if query != "" {
		for pair := range strings.SplitSeq(query, "&") {
			key, _, _ := strings.Cut(pair, "=")
			if key, _ = url.QueryUnescape(key); strings.EqualFold(key, methodOverride) {
				return overriding
			}
		}
	}
	return nil
}

// SameHeader compares header names as the loosest servers do, with _ for -.
func SameHeader(name, canonical string) bool {
	return len(name) == len(canonical) && strings.EqualFold(strings.ReplaceAll(name, "_", "-"), canonical)
}

func checkCoding(header http.Header) *action.Refusal {
	for _, coding := range header["Content-Encoding"] {
		if !strings.EqualFold(coding, "identity") {
			return malformed("the body is compressed")
		}
	}
	return nil
}

// checkContentType refuses a body that its label would have the server read as
// something other than the UTF-8 JSON that we read.
func checkContentType(header http.Header, body []byte) *action.Refusal {
	for _, contentType := range header["Content-Type"] {
		if contentType == "application/json" || contentType == "application/json; charset=utf-8" || contentType == "" {
			continue
		}
		mediaType, params, err := mime.ParseMediaType(contentType)
		charset := strings.ToLower(params["charset"])
		// curl labels everything a form. That is harmless until a string in the JSON spells a form field.
		hidesFields := mediaType == "application/x-www-form-urlencoded" && bytes.ContainsAny(body, "&=")
		if err != nil || hidesFields || strings.HasPrefix(mediaType, "multipart/") ||
			charset != "" && charset != "utf-8" && charset != "utf8" {
			return &action.Refusal{
				Code: action.MalformedPayload,
				Why:  "its Content-Type could have Composio read the body as something other than JSON in UTF-8",
				Fix:  "send Content-Type: application/json",
			}
		}
	}
	return nil
}

// isFormOf reports whether a body is a short form with no keys but these.
func isFormOf(body []byte, keys []string) bool {
	if len(body) > len(keys)*action.MaxSelector {
		return false
	}
	for pair := range strings.SplitSeq(string(body), "&") {
		key, value, _ := strings.Cut(pair, "=")
		if !slices.Contains(keys, key) || strings.Contains(value, ";") {
			return false
		}
	}
	return true
}
