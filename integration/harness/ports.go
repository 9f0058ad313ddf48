package harness

import (
	"math/rand/v2"
	"net"
	"strconv"
	"sync"
	"testing"
)

var givenPorts sync.Map

// FreeAddr returns a loopback host:port on which nothing listens. The port is below
// those that systems hand to outgoing connections, one of which could take it meanwhile.
func FreeAddr(t testing.TB) string {
	t.Helper()
	for range 100 {
		addr := "127.0.0.1:" + strconv.Itoa(12000+rand.IntN(20000))
		if _, given := givenPorts.LoadOrStore(addr, nil); given {
			continue
		}
		if listener, err := net.Listen("tcp", addr); err == nil {
			listener.Close()
			return addr
		}
	}
	t.Fatal("no port is free")
	return ""
}
