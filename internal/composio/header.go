package composio

import (
	"bytes"
	"mime"
	"net/http"
	"net/url"
	"strings"

	"github.com/firma-composio/caddy-firma/internal/action"
)

// CredentialHeaders are the ways in which a client can show Composio a key.
var CredentialHeaders = []string{"X-Api-Key", "X-User-Api-Key", "X-Org-Api-Key", "X-Consumer-Api-Key", "Authorization"}

// CredentialCookie is the cookie that Composio's dashboard signs in with.
const CredentialCookie = "authToken"

// overrideHeaders make some servers act on another method or path than the request's.
var overrideHeaders = []string{"X-Http-Method-Override", "X-Http-Method", "X-Method-Override", "X-Original-Url", "X-Rewrite-Url"}

var (
	overriding = unsupported("the request overrides its own method or path", "send the real method and path")
	// Upgrading refuses a protocol upgrade.
	Upgrading = &action.Refusal{
		Code: action.UpgradeUnsupported, Why: "what follows a protocol upgrade cannot be judged", Fix: "use plain HTTP requests",
	}
)

// CheckHeader refuses a request that would not be what its method and path say.
func CheckHeader(header http.Header, query string) *action.Refusal {
	for name := range header {
		if name == "Upgrade" {
			return Upgrading
		}
		for _, override := range overrideHeaders {
			if SameHeader(name, override) {
				return overriding
			}
		}
	}
	if query != "" {
		for pair := range strings.SplitSeq(query, "&") {
			key, _, _ := strings.Cut(pair, "=")
			if key, _ = url.QueryUnescape(key); strings.EqualFold(key, "_method") {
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

// checkEncoding refuses a body that its headers would have the server read as
// something other than the UTF-8 JSON that we read.
func checkEncoding(header http.Header, body []byte) *action.Refusal {
	for _, coding := range header["Content-Encoding"] {
		if !strings.EqualFold(coding, "identity") {
			return malformed("the body is compressed")
		}
	}
	for _, contentType := range header["Content-Type"] {
		if contentType == "application/json" || contentType == "" {
			continue
		}
		mediaType, params, err := mime.ParseMediaType(contentType)
		charset := strings.ToLower(params["charset"])
		// curl labels everything a form. That is harmless until a string in the JSON spells a form field.
		hidesFields := mediaType == "application/x-www-form-urlencoded" && bytes.ContainsAny(body, "&=")
		if err != nil || hidesFields || strings.HasPrefix(mediaType, "multipart/") || charset != "" && charset != "utf-8" && charset != "utf8" {
			return &action.Refusal{
				Code: action.MalformedPayload, Why: "its Content-Type could have Composio read the body as something other than JSON in UTF-8",
				Fix: "send Content-Type: application/json",
			}
		}
	}
	return nil
}

func first(header http.Header, canonical string) string {
	if values := header[canonical]; len(values) > 0 {
		return values[0]
	}
	return ""
}
