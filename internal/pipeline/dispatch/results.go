package dispatch

import (
	"bytes"
	"context"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/firma-composio/caddy-firma/internal/mcp"
	"github.com/firma-composio/caddy-firma/internal/pipeline/action"
	"github.com/firma-composio/caddy-firma/internal/pipeline/exchange"
	"github.com/firma-composio/caddy-firma/internal/pipeline/inspect"
	"github.com/firma-composio/caddy-firma/modules/guest"
)

// mark records that the request reaches a host, or sends or changes a draft or event.
// It reports false if it refused the request.
func (s *Stage) mark(x *exchange.Exchange) bool {
	if s.Memory == nil {
		return true
	}
	refusal := s.Memory.Mark(x)
	if refusal == nil || x.Admission.Monitored {
		return true
	}
	x.Refuse(refusal)
	Refuse(x)
	return false
}

// readsResult reports whether the response is learned from or masked.
func (s *Stage) readsResult(x *exchange.Exchange) bool { return s.Memory.Reads(x) || s.masks(x) }

// masks leaves out listings of tools, and sign-in links, which look like secrets and are meant for the agent.
// It takes in every other MCP response, since a stream that is resumed can bring the result of an earlier call.
func (s *Stage) masks(x *exchange.Exchange) bool {
	if s.Redact == 0 && s.Mask == nil || x.Call.Response == action.ResponseMCPTools {
		return false
	}
	if len(x.Call.Steps) == 0 {
		return x.Call.Via >= action.ViaDirect
	}
	return x.Call.Via >= action.ViaDirect && slices.ContainsFunc(x.Call.Steps, func(step action.Step) bool {
		return !step.IsLifecycle()
	})
}

// withResults adds learning and then masking to a response's filter.
func (s *Stage) withResults(x *exchange.Exchange, filter mcp.Filter, succeeded, isStream bool) mcp.Filter {
	if succeeded && s.Memory.Reads(x) {
		reader := s.Memory.Reader(x)
		filter = filter.Then(mcp.Filter{Message: func(message []byte) ([]byte, error) {
			reader.Read(context.WithoutCancel(x.Context), message)
			return message, nil
		}})
	}
	if s.masks(x) {
		filter = filter.Then(mcp.Filter{Required: true, Message: s.masker(x, succeeded, isStream)})
	}
	return filter
}

func (s *Stage) masker(x *exchange.Exchange, succeeded, isStream bool) func([]byte) ([]byte, error) {
	result := guest.Result{Agent: x.Caller.Agent}
	for i := range x.Call.Steps {
		result.Tools = append(result.Tools, x.Call.Steps[i].Slug)
	}
	isResult := !isStream && (len(x.Call.Steps) > 0 || x.Call.RPCID != nil)
	return func(message []byte) (masked []byte, err error) {
		isJSON := jsontext.Value(message).IsValid(mcp.Lenient)
		// An error page, a stream's ping and a notification's "Accepted" are no results, but may quote one.
		if !isJSON && succeeded && (isResult || bytes.ContainsAny(message, `{["`)) {
			return nil, errUnreadable
		}
		if masked = inspect.Mask(message, s.Redact); isJSON && s.Mask != nil {
			result.JSON = masked
			if masked, err = s.Mask(x.Context, result); err != nil {
				s.Report(err)
				return nil, errUnreadable
			}
		}
		return masked, nil
	}
}
