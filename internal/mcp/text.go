package mcp

import "github.com/firma-composio/caddy-firma/internal/jsontree"

// ResultText returns the first text block of a message that is the result of the tool call with that id.
// It returns nil for any other message, and for a tool that failed.
func ResultText(id []byte, message jsontree.Value) []byte {
	result := message.Get("result")
	if !result.IsSet() || result.Get("isError").IsTrue() || !sameID(id, message.Get("id").Raw()) {
		return nil
	}
	return FirstText(result)
}

// FirstText returns the first text block of a tool's result, or nil.
func FirstText(result jsontree.Value) []byte {
	for block := range result.Get("content").Elements() {
		if block.Get("type").Text() == "text" {
			return block.Get("text").Bytes()
		}
	}
	return nil
}
