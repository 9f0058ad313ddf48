package dispatch

import (
	"cmp"
	"net/http"
	"strconv"
	"time"

	"github.com/firma-composio/caddy-firma/internal/audit"
	"github.com/firma-composio/caddy-firma/internal/pipeline/action"
	"github.com/firma-composio/caddy-firma/internal/pipeline/exchange"
)

var (
	jsonType  = []string{"application/json"}
	challenge = []string{`Basic realm="firma", charset="UTF-8"`}
	closing   = []string{"close"}
	noRetry   = []string{"false"}
)

// refusalTimeout is how long a client may leave a refusal unread.
const refusalTimeout = 10 * time.Second

// discardTime is how long the server goes on dropping a refused body before it hangs up.
const discardTime = time.Second

// Refuse tells the client why its request was not sent.
func Refuse(x *exchange.Exchange) {
	refusal := forGateway(x, cmp.Or(x.Call.Refusal, exchange.Misassembled))
	respond(x, refusal, describe(x, refusal))
}

// fail tells the client what went wrong with a request that was admitted.
func fail(x *exchange.Exchange, refusal *action.Refusal) {
	respond(x, refusal, "firma: "+explain(refusal))
}

func respond(x *exchange.Exchange, refusal *action.Refusal, message string) {
	status, body := refusalBody(x, refusal, message)
	header := x.Header()
	header["Content-Type"], header["Content-Length"] = jsonType, []string{strconv.Itoa(len(body))}
	header["X-Firma-Reason"], header["X-Should-Retry"] = []string{string(refusal.Code)}, noRetry
	if x.Outcome.Result == audit.Failed {
		header.Set("X-Should-Retry", "true")
	}
	switch status {
	case http.StatusUnauthorized:
		header.Set("WWW-Authenticate", `Bearer realm="firma"`)
	case http.StatusProxyAuthRequired:
		header["Proxy-Authenticate"] = challenge
	}
	// Without this the server would first wait for a body that we chose not to read.
	isUnread := x.Request.ContentLength != 0 && !x.BodyRead
	if x.Request.ProtoMajor == 1 && (isUnread || x.Caller == nil) {
		header["Connection"] = closing
		until := time.Now().Add(discardTime)
		if refusal.Code == action.BodyIncomplete {
			until = x.Started // after a failed read, Caddy lifts a deadline that has not yet passed
		}
		_ = http.NewResponseController(x).SetReadDeadline(until)
	}
	x.Expect(exchange.OnClientWrite, refusalTimeout)
	x.WriteHeader(status)
	_, _ = x.Write(body)
}
