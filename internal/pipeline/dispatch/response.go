package dispatch

import (
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"

	"github.com/firma-composio/caddy-firma/internal/composio"
	"github.com/firma-composio/caddy-firma/internal/mcp"
	"github.com/firma-composio/caddy-firma/internal/pipeline/action"
	"github.com/firma-composio/caddy-firma/internal/pipeline/exchange"
	"github.com/firma-composio/caddy-firma/internal/state"
)

// withheldError is a filter's error that tells the client why it gets no response.
type withheldError action.Refusal

func (w *withheldError) Error() string { return w.Why }

var (
	errUnreadable = &withheldError{
		Code: action.UpstreamFailed,
		Why:  "the response cannot be read, and the proxy must check it before passing it on",
		Fix:  "tell the operator, and check whether the request took effect before sending it again",
	}
	errNotRemembered = &withheldError{
		Code: action.StateUnavailable, Why: "the session was opened, but the proxy could not record whose it is",
		Fix: "open another later, and tell the operator",
	}
	errServerSettings = &withheldError{
		Code: action.UnsupportedRoute, Why: "this asked for an MCP stream, and the response is the server's settings",
		Fix: "read them without an Mcp-Session-Id header",
	}
)

// mayRead reports, before the request is sent, whether filterFor could return a filter.
func mayRead(x *exchange.Exchange) bool {
	return x.Call.Response != action.ResponseUnread || needsResult(x, true) ||
		rewritesURLs(x) || needsLogID(x) || namesAccounts(x) || showsConnections(x)
}

// filterFor returns what the proxy does with each message of a successful response.
// The zero Filter means that the response is passed on unread.
func (s *Stage) filterFor(x *exchange.Exchange, isStream bool, result *toolResult) mcp.Filter {
	filter := s.filterByKind(x, isStream)
	if needsResult(x, isStream) {
		filter = filter.Then(s.watch(x, result))
	}
	if namesAccounts(x) {
		filter = filter.Then(s.learnAccounts(x))
	}
	if showsConnections(x) {
		filter = filter.Then(onlyConnectionStatus)
	}
	if needsLogID(x) {
		filter = filter.Then(logIDFilter(x))
	}
	if rewritesURLs(x) {
		filter = filter.Then(mcpURLFilter(x))
	}
	return filter
}

func (s *Stage) filterByKind(x *exchange.Exchange, isStream bool) mcp.Filter {
	enforces := !x.Admission.Monitored
	switch kind := x.Call.Response; {
	case kind == action.ResponseAccountStatus:
		return onlyAccountStatus
	case enforces && (kind == action.ResponseRESTTools || kind == action.ResponseMCPTools):
		return cutDown(func(listing []byte) ([]byte, bool) {
			return composio.FilterTools(kind, listing, s.Callable(x.Caller))
		})
	case enforces && kind == action.ResponseStream && !isStream:
		return mcp.Filter{Required: true, Message: func(body []byte) ([]byte, error) {
			if composio.DescribesMCPServer(body) {
				return nil, errServerSettings
			}
			return body, nil
		}}
	case (kind == action.ResponseNewSession || kind == action.ResponseSession) && !isStream:
		return mcp.Filter{Message: func(body []byte) ([]byte, error) {
			// Otherwise the agent would have a session that rules on its user do not cover.
			if !s.learnSession(x, body) && enforces && kind == action.ResponseNewSession {
				return nil, errNotRemembered
			}
			return body, nil
		}}
	}
	return mcp.Filter{}
}

// cutDown passes on what cut leaves of a response, and nothing if cut cannot read it.
func cutDown(cut func(response []byte) (rest []byte, ok bool)) mcp.Filter {
	return mcp.Filter{Required: true, Message: func(response []byte) ([]byte, error) {
		if rest, ok := cut(response); ok {
			return rest, nil
		}
		return nil, errUnreadable
	}}
}

// applyFilter returns the body that the client is to get, and makes the response's headers fit it.
// It is the only way in which the proxy reads a response, whether JSON or events, compressed or not.
func applyFilter(response *http.Response, filter mcp.Filter) (body io.Reader, err error) {
	body = response.Body
	switch strings.ToLower(strings.Join(response.Header["Content-Encoding"], ",")) {
	case "", "identity":
	case "gzip":
		if body, err = gzip.NewReader(body); err != nil {
			return nil, err
		}
	default: // not an encoding that we asked for
		if filter.Required {
			return nil, errUnreadable
		}
		return body, nil
	}
	for _, name := range [...]string{"Content-Encoding", "Content-Length", "Etag"} {
		delete(response.Header, name)
	}
	if isEventStream(response.Header) {
		return filter.Events(body), nil
	}
	if body, response.ContentLength, err = filter.Body(body); response.ContentLength >= 0 {
		response.Header.Set("Content-Length", strconv.FormatInt(response.ContentLength, 10))
	}
	return body, err
}

// withhold tells the client why applyFilter gave it no body.
func withhold(x *exchange.Exchange, err error) {
	if errors.Is(err, mcp.ErrTooLarge) {
		err = errUnreadable
	}
	if why, ok := errors.AsType[*withheldError](err); ok {
		fail(x, (*action.Refusal)(why))
	} else {
		interrupted(x)
	}
}

func isEventStream(header http.Header) bool {
	mediaType, _, _ := strings.Cut(header.Get("Content-Type"), ";")
	return strings.EqualFold(strings.TrimSpace(mediaType), "text/event-stream")
}

// learnSession reports false if the store failed.
func (s *Stage) learnSession(x *exchange.Exchange, response []byte) bool {
	id, session, ok := composio.ReadSession(response)
	if x.Call.Response == action.ResponseNewSession {
		session.Creator = x.Caller.Agent
	} else if id != x.Call.Session {
		return true
	}
	return !ok || s.learn(x, state.SessionUpdate{ID: id, Session: session})
}

// learn reports false if the store failed.
func (s *Stage) learn(x *exchange.Exchange, update state.SessionUpdate) bool {
	if !x.Committed {
		return true
	}
	update.Receipt = x.Receipt
	err := s.Store.Learn(context.WithoutCancel(x.Context), update)
	if err != nil {
		s.Report(fmt.Errorf("remembering a session: %w", err))
	}
	return err == nil
}
