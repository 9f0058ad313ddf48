package composio

import (
	"bytes"
	"slices"
	"strings"

	"github.com/firma-composio/caddy-firma/catalogs"
	"github.com/firma-composio/caddy-firma/internal/jsontree"
	"github.com/firma-composio/caddy-firma/internal/pipeline/action"
)

// FilterTools returns a listing without the tools that keep rejects. What is no such listing
// comes back whole. It reports false for text that it cannot read and in which a client might still find tools.
func FilterTools(kind action.Response, response []byte, keep func(slug string) bool) (filtered []byte, ok bool) {
	if !bytes.Contains(response, []byte("{")) { // such as the data of a ping event
		return response, true
	}
	root := parseResponse(response)
	if root.Kind() != jsontree.Object {
		return nil, false
	}
	list, nameKey := root.Get("items"), "slug"
	if kind == action.ResponseMCPTools {
		list, nameKey = root.Get("result").Get("tools"), "name"
	}
	if list.Kind() != jsontree.Array {
		return response, true
	}
	var kept [][]byte
	for tool := range list.Elements() {
		if keep(tool.Get(nameKey).Text()) {
			kept = append(kept, tool.Raw())
		}
	}
	if len(kept) == list.Len() {
		return response, true
	}
	text := root.Raw()
	origin, _ := root.Span()
	start, end := list.Span()
	return slices.Concat(text[:start-origin+1], bytes.Join(kept, []byte(",")), text[end-origin-1:]), true
}

// Callable reports whether a listed tool could lead to anything that could accepts.
func Callable(tools *catalogs.Set, slug string, could func(*action.Action) bool) bool {
	switch slug {
	case searchTools, getToolSchemas, waitForConnection, executeTool, multiExecute:
		return true
	case manageConnections:
		for _, lifecycle := range connectionSlugs {
			if a := action.OfLifecycle(lifecycle); could(&a) {
				return true
			}
		}
		return false
	}
	if tools.AdmitsUnknown() && strings.HasPrefix(slug, "LOCAL_") { // a custom tool, which runs in the client
		return true
	}
	tool := tools.Resolve(slug)
	if tool == nil {
		return false
	}
	a := tool.Action(action.Arguments{})
	return could(&a)
}
