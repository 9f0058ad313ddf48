package dispatch

import (
	"crypto/tls"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/firma-composio/caddy-firma/internal/audit"
	"github.com/firma-composio/caddy-firma/internal/identity"
	"github.com/firma-composio/caddy-firma/internal/pipeline/action"
	"github.com/firma-composio/caddy-firma/internal/pipeline/exchange"
	"github.com/firma-composio/caddy-firma/internal/proxy/hosts"
	"github.com/firma-composio/caddy-firma/internal/upstream"
)

func hello(serverName string) []byte {
	client, server := net.Pipe()
	defer server.Close()
	go tls.Client(client, &tls.Config{ServerName: serverName}).Handshake() //nolint:errcheck // only its first write matters
	record := make([]byte, 16<<10)
	n, _ := server.Read(record)
	return record[:n]
}

// takeTunnel takes a CONNECT as a forward proxy does, and returns the client's first bytes.
func takeTunnel(w http.ResponseWriter, r *http.Request, size int) []byte {
	control, client := http.NewResponseController(w), io.Reader(r.Body)
	if r.ProtoMajor == 1 {
		conn, buffered, _ := control.Hijack()
		_, _ = io.WriteString(conn, "HTTP/1.1 200 OK\r\n\r\n")
		client = buffered
	} else {
		w.WriteHeader(http.StatusOK)
		_ = control.Flush()
	}
	received, _ := io.ReadAll(io.LimitReader(client, int64(size)))
	return received
}

func TestTheNextHandlerGetsNoHelloForAProtectedHost(t *testing.T) {
	guard, _ := upstream.NewGuard(nil, func() []uint16 { return nil })
	stage := &Stage{Hosts: new(hosts.Rules), Dialer: &upstream.Dialer{Guard: guard}, HandOver: true}
	for _, overHTTP2 := range []bool{false, true} {
		for name, want := range map[string]audit.Outcome{
			"alias.test":  {Result: audit.Responded, Status: http.StatusOK},
			hosts.Backend: {Result: audit.NotSent, Refused: action.HostMismatch},
		} {
			sent, done := hello(name), make(chan struct{})
			server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				defer close(done)
				x := exchange.New(w, r)
				defer x.Release()
				x.Kind, x.Target, x.Admission.Send, x.Recorded = exchange.Tunnel, hosts.Target{Host: "alias.test", Port: 443}, true, true
				x.Caller = new(identity.Capability)
				var received []byte
				x.Next = func(w http.ResponseWriter, r *http.Request) error {
					if received = takeTunnel(w, r, len(sent)); r.Host != "alias.test:443" {
						t.Errorf("the next handler was to dial %s", r.Host)
					}
					return nil
				}
				stage.Run(x)
				if passes := want.Refused == ""; x.Outcome != want || passes && string(received) != string(sent) || !passes && len(received) > 0 {
					t.Errorf("%s over %s: %d of %d bytes passed, with outcome %v", name, r.Proto, len(received), len(sent), x.Outcome)
				}
			}))
			server.EnableHTTP2 = overHTTP2
			server.StartTLS()

			body, sending := io.Pipe()
			request, _ := http.NewRequest(http.MethodConnect, server.URL, body)
			request.Host = "ALIAS.test.:443"
			go sending.Write(sent) //nolint:errcheck // the handler checks what arrives
			response, err := server.Client().Do(request)
			<-done
			if sending.Close(); err == nil {
				response.Body.Close()
			}
			server.Close()
		}
	}
}
