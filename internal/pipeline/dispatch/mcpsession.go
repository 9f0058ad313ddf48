package dispatch

import (
	"net/http"

	"github.com/firma-composio/caddy-firma/internal/mcp"
	"github.com/firma-composio/caddy-firma/internal/pipeline/action"
	"github.com/firma-composio/caddy-firma/internal/pipeline/exchange"
)

// signMCPSession ties the MCP session in a response from Composio to the caller's bound user, if there is one.
func signMCPSession(x *exchange.Exchange, header http.Header) {
	if x.Caller.User == "" || x.Call.Via == action.ViaHost {
		return
	}
	for i, id := range header[mcp.SessionHeader] {
		header[mcp.SessionHeader][i] = x.Caller.SignMCPSession(id)
	}
}

// restoreMCPSession gives a request the id that Composio knows.
func restoreMCPSession(x *exchange.Exchange, header http.Header) {
	if x.Caller.User == "" {
		return
	}
	for i, signed := range header[mcp.SessionHeader] {
		if id, ok := x.Caller.OwnMCPSession(signed); ok {
			header[mcp.SessionHeader][i] = id
		}
	}
}
