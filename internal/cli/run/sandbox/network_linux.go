package sandbox

import (
	"errors"
	"net"
	"sync"
	"time"

	"golang.org/x/net/dns/dnsmessage"

	"github.com/firma-composio/caddy-firma/internal/proxy/netutil"
)

const resolverHost = "127.0.0.1"

// everyName is the answer to every question. Composio's SDKs check that a storage host has a
// public address before they ask the proxy for it by name. This one is in a sinkhole's range (RFC 7535).
var everyName = [4]byte{192, 31, 196, 1}

// resolve answers without asking anyone, since a name that is looked up outside can carry data there.
func resolve(queries net.PacketConn) {
	for packet := make([]byte, 1500); ; {
		n, from, err := queries.ReadFrom(packet)
		if err != nil {
			return
		}
		if reply, err := answer(packet[:n]); err == nil {
			_, _ = queries.WriteTo(reply, from) // the asker tries again
		}
	}
}

func answer(query []byte) ([]byte, error) {
	var message dnsmessage.Message
	if message.Unpack(query) != nil || message.Response || len(message.Questions) == 0 {
		return nil, errors.New("not a question")
	}
	question := message.Questions[0]
	reply := dnsmessage.Message{
		Header: dnsmessage.Header{
			ID:                 message.ID,
			Response:           true,
			Authoritative:      true,
			RecursionDesired:   message.RecursionDesired,
			RecursionAvailable: true,
		},
		Questions: []dnsmessage.Question{question},
	}
	if question.Type == dnsmessage.TypeA {
		reply.Answers = []dnsmessage.Resource{{
			Header: dnsmessage.ResourceHeader{Name: question.Name, Class: dnsmessage.ClassINET, TTL: 60},
			Body:   &dnsmessage.AResource{A: everyName},
		}}
	}
	return reply.Pack()
}

// relay joins each connection from inside to the proxy.
func relay(tunnels net.Listener, proxy string) {
	for {
		inside, err := tunnels.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		} else if err != nil {
			time.Sleep(50 * time.Millisecond) // out of descriptors
			continue
		}
		go func() {
			defer inside.Close()
			outside, err := net.Dial("tcp", proxy)
			if err != nil {
				return
			}
			defer outside.Close()
			var sending sync.WaitGroup
			sending.Go(func() { netutil.Pump(outside, inside, nil) })
			netutil.Pump(inside, outside, nil)
			sending.Wait()
		}()
	}
}
