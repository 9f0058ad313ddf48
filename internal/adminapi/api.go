// Package adminapi holds what the proxy and its command line say to each other under /firma/ in Caddy's admin API.
package adminapi

import (
	"github.com/firma-composio/caddy-firma/internal/audit"
	"github.com/firma-composio/caddy-firma/internal/identity"
	"github.com/firma-composio/caddy-firma/internal/proxy/fair"
	"github.com/firma-composio/caddy-firma/internal/state"
)

// The paths. Each takes ?proxy=ADDRESS to choose among several proxies; the default is the first.
const (
	StatusPath       = "/firma/status"
	TokensPath       = "/firma/tokens"
	RevokePath       = "/firma/tokens/revoke"
	ResetSessionPath = "/firma/sessions/reset"
	// ApprovalsPath lists; ApprovalsPath/{id}/approve and /reject decide. All need an approver's bearer token.
	ApprovalsPath = "/firma/approvals"
	// RecentApprovalsPath lists the latest requests that were decided or have expired.
	RecentApprovalsPath = ApprovalsPath + "/recent"
	// StandingApprovalsPath lists standing approvals, and StandingApprovalsPath/{id}/revoke ends one.
	StandingApprovalsPath = ApprovalsPath + "/standing"
	CheckpointPath        = "/firma/audit/checkpoint"
	RotateKeyPath         = "/firma/audit/rotate-key"
)

// Status describes a serving proxy.
type Status struct {
	Version string `json:"version"`
	PID     int    `json:"pid"`
	// Listen and Consoles are Caddy network addresses.
	Listen           []string `json:"listen"`
	Consoles         []string `json:"consoles"`
	Mode             string   `json:"mode"`
	Coverage         Coverage `json:"coverage"`
	RequiresIdentity bool     `json:"requires_identity"`
	InjectsKey       bool     `json:"injects_key"`
	Agents           []string `json:"agents"`
	// Gateways are the base URLs of the proxy's gateways. One is empty if the config does not tell it.
	Gateways []string `json:"gateways,omitempty"`
	// RootCertificate is the PEM text that clients must trust.
	RootCertificate string       `json:"root_certificate"`
	Policy          Policy       `json:"policy"`
	Catalog         Catalog      `json:"catalog"`
	Audit           audit.Status `json:"audit"`
	State           State        `json:"state"`
	Warnings        []string     `json:"warnings"`
	// Usage is how full each bounded resource is.
	Usage []fair.Usage `json:"usage"`
	// CertificateError says why no TLS handshake can succeed, if none can.
	CertificateError string `json:"certificate_error,omitempty"`
	// Pauses are those in force, oldest first.
	Pauses []state.Stop `json:"pauses"`
}

// Coverage says how much of Composio's traffic a proxy holds to its policy.
type Coverage string

// The values of Coverage. The first two are the modes.
const (
	Enforced  Coverage = "enforce"
	Monitored Coverage = "monitor"
	Bypassed  Coverage = "bypass"
)

// Policy describes the policy in force.
type Policy struct {
	Digest  string   `json:"digest"`
	Sources []string `json:"sources"`
	Rules   int      `json:"rules"`
}

// Catalog describes the catalogs in force.
type Catalog struct {
	Digest string `json:"digest"`
	// Tools is the value of the tools option.
	Tools string `json:"tools"`
	Pins  []Pin  `json:"pins"`
}

// Pin is the version of a toolkit that calls must ask for, and the variable that makes the SDKs do so.
type Pin struct {
	Toolkit  string `json:"toolkit"`
	Version  string `json:"version"`
	Variable string `json:"variable"`
	// Warning is set when the version is near Composio's end of life, or past it.
	Warning string `json:"warning,omitempty"`
}

// State describes the state store.
type State struct {
	Shared  bool   `json:"shared"`
	Healthy bool   `json:"healthy"`
	Error   string `json:"error,omitempty"`
}

// TokenRequest asks for a token. Without a session, the token starts one of its own.
type TokenRequest struct {
	Agent      string `json:"agent"`
	Session    string `json:"session,omitempty"`
	TTLSeconds int64  `json:"ttl_seconds"`
	identity.Rights
}

// IssuedToken is the response to a TokenRequest.
type IssuedToken struct {
	// Secret is the token itself, to be given as the proxy password.
	Secret string `json:"token"`
	identity.Token
}

// Revocation names a token by its text or by its id, or all the tokens of a scope.
// The response has the id or the scope.
type Revocation struct {
	Token string `json:"token,omitempty"`
	ID    string `json:"id,omitempty"`
	Scope
}

// SessionReset names a capability's session. Without a session, it is the agent's own.
type SessionReset struct {
	Agent   string `json:"agent"`
	Session string `json:"session,omitempty"`
}

// Checkpoint is a signed note of where the log ends.
type Checkpoint struct {
	Note string `json:"checkpoint"`
}

// Key names an audit signing key.
type Key struct {
	ID string `json:"key"`
}
