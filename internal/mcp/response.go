// Package mcp reads and writes the Model Context Protocol's JSON-RPC messages, and the event streams that carry them.
//
// Requests are read strictly, because they are judged. Responses are read as leniently as clients read them.
package mcp

import (
	"bytes"
	"fmt"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// Lenient accepts the JSON that clients accept, such as a string that was cut in the middle of an emoji.
var Lenient = json.JoinOptions(jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))

// InputRequired is the type of a result by which a server asks for input in place of running the tool.
const InputRequired = "input_required"

// ResponseTo reports whether a message is the result or the error of the request with that id.
// It also reports whether that result asks for input.
func ResponseTo(id, message []byte) (asksForInput, ok bool) {
	var response struct {
		ID     jsontext.Value `json:"id"`
		Error  *struct{}      `json:"error"`
		Result *struct {
			Type string `json:"resultType"`
		} `json:"result"`
	}
	if json.Unmarshal(message, &response, Lenient) != nil || !sameID(id, response.ID) {
		return false, false
	}
	if response.Error != nil || response.Result == nil {
		return false, response.Error != nil
	}
	return response.Result.Type == InputRequired, true
}

// sameID compares values, since a server may write 1.0 as 1, or escape a string in its own way.
func sameID(a, b jsontext.Value) bool {
	a, b = a.Clone(), b.Clone()
	return a.Canonicalize() == nil && b.Canonicalize() == nil && bytes.Equal(a, b)
}

// ToolError returns the response to a tools/call that failed. It is a result, not a
// JSON-RPC error, so that the model reads the text and the session goes on. Meta may be empty.
func ToolError(id []byte, text string, meta map[string]string) []byte {
	quoted, _ := jsontext.AppendQuote(nil, text) // invalid UTF-8 is replaced
	var metaMember []byte
	if len(meta) > 0 {
		encoded, _ := json.Marshal(meta, Lenient) // strings cannot fail
		metaMember = append([]byte(`,"_meta":`), encoded...)
	}
	return bytes.Join([][]byte{
		[]byte(`{"jsonrpc":"2.0","id":`), id, []byte(`,"result":{"content":[{"type":"text","text":`), quoted,
		[]byte(`}],"isError":true,"resultType":"complete"`), metaMember, []byte(`}}`),
	}, nil)
}

// Error returns the JSON-RPC error for a refused request. Its code is from the range left to servers.
func Error(id []byte, text string) []byte {
	quoted, _ := jsontext.AppendQuote(nil, text) // invalid UTF-8 is replaced
	return fmt.Appendf(nil, `{"jsonrpc":"2.0","id":%s,"error":{"code":-32003,"message":%s}}`, id, quoted)
}
