package dispatch

import (
	"github.com/firma-composio/caddy-firma/internal/pipeline/action"
	"github.com/firma-composio/caddy-firma/internal/pipeline/exchange"
)

var errNoRoom = &withheldError{
	Code: action.Overloaded, Why: "the request was sent, but this agent has no room for its response",
	Fix: "read the responses that are waiting, and check whether it took effect before sending it again",
}

// reserveFor charges the agent for a response that the proxy reads. A message counts twice, for
// the copy that a filter makes. One that fits the relay's own buffer is not counted.
func reserveFor(x *exchange.Exchange) func(size int) error {
	return func(size int) error {
		buffers := int64(size/relayBuffer + 1)
		if buffers > 1 && !x.ResponseClaim.Grow(x.Context, 2*buffers*relayBuffer) {
			return errNoRoom
		}
		return nil
	}
}
