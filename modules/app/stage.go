package app

import (
	"fmt"
	"net/http"
	"runtime"
	"runtime/debug"

	"github.com/firma-composio/caddy-firma/internal/exchange"
)

// ExchangeOf returns the exchange that a stage was handed as its ResponseWriter.
// Stages load only into a firma_proxy's stack, so it is always there.
func ExchangeOf(w http.ResponseWriter) *exchange.Exchange { return w.(*exchange.Exchange) }

// Guard runs a stage's work. A panic in it refuses the request, which still goes on to be logged and answered.
func (s *Site) Guard(x *exchange.Exchange, work func(*exchange.Exchange)) {
	defer func() {
		if cause := recover(); cause != nil {
			x.Withhold(exchange.Misassembled)
			// Only the runtime's own messages are sure to quote nothing of the request.
			if _, ok := cause.(runtime.Error); !ok {
				cause = fmt.Sprintf("a value of type %T", cause)
			}
			s.Report(fmt.Errorf("a request was refused after a panic: %v\n%s", cause, debug.Stack()))
		}
	}()
	work(x)
}
