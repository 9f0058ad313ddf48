package identity

import (
	"crypto/hmac"
	"strings"
)

// An MCP server may act for whoever opened a session, whichever user a later URL names. So the holder of a bound
// credential gets the session's id with a signature for that agent and user, and must show both. Nothing is stored.

// SignMCPSession returns the form in which the caller is given an MCP session's id.
func (c *Capability) SignMCPSession(id string) string {
	return id + "." + c.signer.mcpKey.Sign(c.Agent+"\n"+c.User+"\n"+id)
}

// OwnMCPSession returns the server's id in what SignMCPSession gave the caller's user. It reports false otherwise.
func (c *Capability) OwnMCPSession(signed string) (id string, ok bool) {
	id = signed[:max(strings.LastIndexByte(signed, '.'), 0)]
	return id, c.signer != nil && hmac.Equal([]byte(signed), []byte(c.SignMCPSession(id)))
}
