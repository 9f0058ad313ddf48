package mcp

import (
	"encoding/base64"
	"strings"

	"github.com/firma-composio/caddy-firma/internal/jsontree"
)

// The methods that the proxy treats apart from the rest.
const (
	ToolsCall = "tools/call"
	ToolsList = "tools/list"
)

// SessionHeader carries the id that a server gave the client's MCP session.
const SessionHeader = "Mcp-Session-Id"

var (
	// RequestFields are the members of a request, and ToolCallFields those of a tools/call's params.
	RequestFields  = []string{"jsonrpc", "id", "method", "params"}
	ToolCallFields = []string{"name", "arguments", "_meta", "task", "requestState", "inputResponses"}

	// HarmlessMethods run nothing and disclose no user's data.
	HarmlessMethods = []string{
		"initialize", "server/discover", "ping", "subscriptions/listen", "logging/setLevel",
		ToolsList, "resources/list", "resources/templates/list", "prompts/list", "tasks/list",
	}
	// TaskMethods follow up a tools/call that the server runs as a task. They start nothing.
	TaskMethods = []string{"tasks/get", "tasks/result", "tasks/update", "tasks/cancel"}
)

// IsNotification reports whether a method is one of the protocol's notifications.
func IsNotification(method string) bool { return strings.HasPrefix(method, "notifications/") }

// IsReply reports whether a client's message is its reply to a server's request, and nothing more.
func IsReply(message jsontree.Value) bool {
	has := func(name string) bool { return message.Get(name).Kind() != jsontree.Absent }
	return has("jsonrpc") && has("id") && (has("result") || has("error")) && message.Len() == 3
}

// RequestID returns a request's id as it was written, or nil if no response could name it.
func RequestID(request jsontree.Value) []byte {
	if id := request.Get("id"); id.Kind() == jsontree.String || id.Kind() == jsontree.Number {
		return id.Raw()
	}
	return nil
}

// DecodeHeader returns the text of a header such as Mcp-Name, which may be wrapped in base64.
func DecodeHeader(value string) string {
	encoded, hasPrefix := strings.CutPrefix(value, "=?base64?")
	if encoded, hasSuffix := strings.CutSuffix(encoded, "?="); hasPrefix && hasSuffix {
		if decoded, err := base64.StdEncoding.DecodeString(encoded); err == nil {
			return string(decoded)
		}
	}
	return value
}
