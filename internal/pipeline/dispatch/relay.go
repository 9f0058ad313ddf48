package dispatch

import (
	"errors"
	"io"
	"maps"
	"net/http"
	"sync"

	"github.com/firma-composio/caddy-firma/internal/mcp"
	"github.com/firma-composio/caddy-firma/internal/pipeline/action"
	"github.com/firma-composio/caddy-firma/internal/pipeline/exchange"
	"github.com/firma-composio/caddy-firma/internal/proxy/netutil"
	"github.com/firma-composio/caddy-firma/internal/state"
)

const relayBuffer = 64 << 10

var relayBuffers = sync.Pool{New: func() any { return new([relayBuffer]byte) }}

// relay gives the client the upstream's response as it arrives, and sets the exchange's Delivery.
func (s *Stage) relay(x *exchange.Exchange, response *http.Response) {
	x.Relaying()
	isStream, succeeded := isEventStream(response.Header), response.StatusCode < http.StatusMultipleChoices
	if succeeded && x.Call.Response == action.ResponseNoSession {
		s.learn(x, state.SessionUpdate{ID: x.Call.Session, Deleted: true})
	}
	body, result := io.Reader(response.Body), new(toolResult)
	if response.ContentLength != 0 && x.Request.Method != http.MethodHead {
		var filter mcp.Filter
		if succeeded {
			filter = s.filterFor(x, isStream, result)
		}
		if filter = s.withResults(x, filter, succeeded, isStream); filter.Message != nil {
			filter.Reserve = reserveFor(x)
			var err error
			if body, err = applyFilter(response, filter); err != nil {
				withhold(x, err)
				return
			}
		}
	}
	hasNoLength := isStream || response.ContentLength < 0
	if hasNoLength {
		x.ReleaseBody()
	}
	s.writeHeader(x, response)

	received, err := s.copyBody(x, body, isStream, hasNoLength)
	x.Broken = err != nil
	netutil.StripHops(response.Trailer, false)
	for name, values := range response.Trailer {
		x.Header()[http.TrailerPrefix+name] = values
	}
	if succeeded && isStream && isMCP(x) && x.IsWrite() {
		// A client may hang up as soon as it has the result, and a stream may end in good order without one.
		received = received && result.found
	} else {
		received = received && err == nil
	}
	x.Delivery = delivery(x, response.StatusCode, *result, received)
}

func (s *Stage) writeHeader(x *exchange.Exchange, response *http.Response) {
	netutil.StripHops(response.Header, false)
	signMCPSession(x, response.Header)
	if x.Gateway != "" {
		adaptToGateway(x, response.Header)
	}
	header, status := x.Header(), response.StatusCode
	header["Content-Type"] = nil // keeps Go from guessing one where the upstream named none
	maps.Copy(header, response.Header)
	for name := range response.Trailer {
		// In HTTP/1.1, a response with a length has no place for trailers.
		header.Add("Trailer", name)
		header.Del("Content-Length")
	}
	if status >= http.StatusBadRequest && x.IsWrite() && !statusSaysNotRun(x, status) {
		header["X-Should-Retry"] = noRetry
	}
	if x.Call.Warning != "" && status < http.StatusMultipleChoices {
		header.Set("X-Firma-Warning", x.Call.Warning)
		s.Report(errors.New(x.Call.Warning))
	}
	x.WriteHeader(status)
}

// copyBody reports whether the client was still there for the last bytes that the body gave.
func (s *Stage) copyBody(x *exchange.Exchange, body io.Reader, isStream, flushes bool) (received bool, err error) {
	buffer := relayBuffers.Get().(*[relayBuffer]byte)
	defer relayBuffers.Put(buffer)
	control, timeout := http.NewResponseController(x.ResponseWriter), s.ResponseTimeout
	if isStream {
		timeout = 0
		x.OpenEnded(len(x.Call.Steps) == 0 || x.Call.Via == action.ViaHost) // a tool call's stream ends with its result
		if err := control.Flush(); err != nil {
			return false, err
		}
	}

	for received = x.Context.Err() == nil; ; {
		x.Expect(exchange.OnUpstream, timeout)
		n, readErr := body.Read(buffer[:])
		if n > 0 {
			received = x.Context.Err() == nil
			x.Expect(exchange.OnClientWrite, s.WriteTimeout)
			if _, err = x.Write(buffer[:n]); err == nil && flushes && readErr == nil {
				err = control.Flush()
			}
			if err != nil {
				return false, err
			}
			x.Outcome.Size += int64(n)
		}
		if errors.Is(readErr, io.EOF) {
			return received, nil
		}
		if readErr != nil {
			return received, readErr
		}
	}
}
