package dispatch

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"slices"
	"time"

	"github.com/firma-composio/caddy-firma/internal/composio"
	"github.com/firma-composio/caddy-firma/internal/mcp"
	"github.com/firma-composio/caddy-firma/internal/pipeline/action"
	"github.com/firma-composio/caddy-firma/internal/pipeline/exchange"
	"github.com/firma-composio/caddy-firma/internal/state"
)

// toolResult is what the body of a response has said about a tool call.
type toolResult struct {
	// found means that the call's own result or error was seen, and inputRequired that the tool did not run.
	found, inputRequired bool
}

// needsResult reports whether the body must be read to know what became of a tool call. A stream
// can end without the result of a write, and a result can say that what was spent is to be given back.
func needsResult(x *exchange.Exchange, isStream bool) bool {
	if x.Call.Via < action.ViaDirect {
		return false
	}
	hasLimits := func(step action.Step) bool { return len(step.Limits) > 0 }
	hasSpent := x.Receipt.Approval != nil || slices.ContainsFunc(x.Call.Steps, hasLimits)
	return hasSpent || isStream && isMCP(x) && x.IsWrite()
}

func isMCP(x *exchange.Exchange) bool { return x.Call.Via >= action.ViaMCP }

// watch returns a filter that changes nothing, and notes the call's result.
func (s *Stage) watch(x *exchange.Exchange, r *toolResult) mcp.Filter {
	id := bytes.Clone(x.Call.RPCID) // a stream outlives the request's body
	return mcp.Filter{Message: func(message []byte) ([]byte, error) {
		if r.found {
			return message, nil
		}
		var asks bool
		if isMCP(x) {
			asks, r.found = mcp.ResponseTo(id, message)
		} else {
			asks, r.found = composio.AsksForInput(message), true
		}
		isSaved := asks && s.saveContinuation(x, message)
		// Of several actions, some may have run before one asked for input.
		if r.inputRequired = isSaved && len(x.Call.Steps) == 1; r.inputRequired {
			// The client calls again at once. Ending here gives back the limit and the approval first.
			return message, io.EOF
		}
		return message, nil
	}}
}

// saveContinuation ties the request state in a result to its call. If it cannot, nothing may be given back.
func (s *Stage) saveContinuation(x *exchange.Exchange, result []byte) bool {
	continuation := state.Continuation{State: composio.RequestState(result), Call: x.CallDigest}
	if continuation.State == "" || continuation.Call == (state.Digest{}) {
		return true
	}
	err := continuation.Save(context.WithoutCancel(x.Context), s.Store, x.Caller.Agent, time.Now())
	if err != nil {
		s.Report(fmt.Errorf("remembering a call that asked for input: %w", err))
	}
	return err == nil
}

// delivery says what became of a request to which the upstream responded.
// received is whether the client got the response or, in a write's stream, the result.
func delivery(x *exchange.Exchange, status int, result toolResult, received bool) state.Delivery {
	switch {
	case result.inputRequired, statusSaysNotRun(x, status):
		return state.NotRun
	case received && status < http.StatusInternalServerError:
		return state.Responded
	}
	// A 5xx says nothing about the request: a gateway sends one when it gives up waiting for the server.
	return state.Lost
}

func statusSaysNotRun(x *exchange.Exchange, status int) bool {
	return action.StatusSaysNotRun(status, x.Call.Via != action.ViaHost)
}
