package action

import (
	"fmt"
	"net/http"
)

// Code is the public reason for a refusal.
type Code string

// Codes for what the proxy cannot accept on the wire.
const (
	Unauthenticated   Code = "unauthenticated"
	HostMismatch      Code = "host_mismatch"
	InsecureTransport Code = "insecure_transport"
	AddressForbidden  Code = "address_forbidden"
	BodyTooLarge      Code = "body_too_large"
	BodyIncomplete    Code = "body_incomplete"
	Overloaded        Code = "overloaded"
)

// Codes for what the decoder cannot judge.
const (
	UnsupportedRoute           Code = "unsupported_route"
	UnsupportedField           Code = "unsupported_field"
	UnsupportedMCPMethod       Code = "unsupported_mcp_method"
	UnsupportedMetaTool        Code = "unsupported_meta_tool"
	MalformedPayload           Code = "malformed_payload"
	UnknownTool                Code = "unknown_tool"
	UnpinnedTool               Code = "unpinned_tool"
	VersionMismatch            Code = "version_mismatch"
	InvalidBatchSize           Code = "invalid_batch_size"
	QueryStringUnsupported     Code = "query_string_unsupported"
	JSONRPCBatchUnsupported    Code = "json_rpc_batch_unsupported"
	RawProxyUnsupported        Code = "raw_proxy_unsupported"
	RemoteExecutionUnsupported Code = "remote_execution_unsupported"
	CustomToolsUnsupported     Code = "custom_tools_unsupported"
	CredentialOverride         Code = "credential_override_unsupported"
	UpgradeUnsupported         Code = "upgrade_unsupported"
)

// Codes for what was understood and is not allowed.
const (
	CapabilityDenied    Code = "capability_denied"
	AccountNotGranted   Code = "account_not_granted"
	UserNotGranted      Code = "user_not_granted"
	PolicyDenied        Code = "policy_denied"
	PolicyError         Code = "policy_error"
	LimitExceeded       Code = "limit_exceeded"
	ApprovalPending     Code = "approval_pending"
	TooManyPending      Code = "too_many_pending"
	ApprovalRejected    Code = "approval_rejected"
	BatchAtomicity      Code = "batch_atomicity"
	DuplicateSuppressed Code = "duplicate_suppressed"
	Paused              Code = "paused"
)

// Codes for failures of the proxy or of what lies behind it.
const (
	AuditUnavailable Code = "audit_unavailable"
	StateUnavailable Code = "state_unavailable"
	UpstreamFailed   Code = "upstream_failed"
	InternalError    Code = "internal_error"
)

// Status is the HTTP status that carries the code.
func (c Code) Status() int {
	switch c {
	case Unauthenticated:
		return http.StatusProxyAuthRequired
	case BodyTooLarge:
		return http.StatusRequestEntityTooLarge
	case BodyIncomplete:
		return http.StatusBadRequest
	case Overloaded, AuditUnavailable, StateUnavailable:
		return http.StatusServiceUnavailable
	case UpstreamFailed:
		return http.StatusBadGateway
	case InternalError:
		return http.StatusInternalServerError
	default:
		return http.StatusForbidden
	}
}

// BlocksMonitor reports whether the code stops a request in monitor mode too.
func (c Code) BlocksMonitor() bool {
	switch c {
	case Unauthenticated, HostMismatch, InsecureTransport, AddressForbidden,
		BodyTooLarge, BodyIncomplete, Overloaded, AuditUnavailable, InternalError, Paused:
		return true
	default:
		return false
	}
}

// IsDecision reports whether the code is for something that was understood and is not allowed.
func (c Code) IsDecision() bool {
	switch c {
	case CapabilityDenied, AccountNotGranted, UserNotGranted, PolicyDenied, PolicyError, LimitExceeded,
		ApprovalPending, ApprovalRejected, TooManyPending, BatchAtomicity, DuplicateSuppressed, Paused:
		return true
	default:
		return false
	}
}

// Refusal says why something is not sent. It goes to the client, whose SDK may
// pass it on, so it never holds an argument, a selector or a credential.
type Refusal struct {
	Code Code `json:"code"`
	// Why is a short lower-case clause, without the tool's name.
	Why string `json:"why"`
	// Fix is the way forward, as a clause in the imperative.
	Fix string `json:"fix,omitempty"`
}

// Outage is the refusal for something that the proxy needs and cannot use just now.
func Outage(code Code, why string) *Refusal {
	return &Refusal{Code: code, Why: why, Fix: "try again later, and tell the operator"}
}

// Refuse returns a Refusal whose Why is formatted.
func Refuse(code Code, fix, why string, args ...any) *Refusal {
	return &Refusal{Code: code, Why: fmt.Sprintf(why, args...), Fix: fix}
}
