// Package listener passes one listening socket from each HTTP server to the next without
// losing a connection. Closing a socket resets the connections in its queue, and a
// server that is shutting down drops those whose first request it has not read yet.
package listener

import (
	"net"
	"sync"
	"sync/atomic"
)

// Socket is a listening socket that outlives the servers behind it.
type Socket struct {
	listener net.Listener
	accepted chan accepted
	closed   chan struct{}
}

type accepted struct {
	conn net.Conn
	err  error
}

// New takes over a listener.
func New(listener net.Listener) *Socket {
	sock := &Socket{listener: listener, accepted: make(chan accepted), closed: make(chan struct{})}
	go sock.accept()
	return sock
}

// accept passes errors on too: the server knows which to wait out.
func (sock *Socket) accept() {
	for {
		conn, err := sock.listener.Accept()
		select {
		case sock.accepted <- accepted{conn, err}:
		case <-sock.closed:
			if err == nil {
				conn.Close()
			}
			return
		}
	}
}

// Close closes the socket.
func (sock *Socket) Close() error {
	close(sock.closed)
	return sock.listener.Close()
}

// groupListener is one server's listener on a Socket.
type groupListener struct {
	socket *Socket
	group  *Group
	// idle is set once the server has been given its last connection, and has come back for more.
	idle      atomic.Bool
	closed    chan struct{}
	closeOnce func()
}

// Listener returns a listener that gets the socket's connections from Start until Drain. Closing it calls release.
func (g *Group) Listener(sock *Socket, release func()) net.Listener {
	l := &groupListener{socket: sock, group: g, closed: make(chan struct{})}
	l.closeOnce = sync.OnceFunc(func() {
		close(l.closed)
		l.idle.Store(true)
		release()
	})
	g.mu.Lock()
	defer g.mu.Unlock()
	g.listeners = append(g.listeners, l)
	return l
}

func (l *groupListener) Accept() (net.Conn, error) {
	select {
	case <-l.group.started:
	case <-l.closed:
		return nil, net.ErrClosed
	}
	select {
	case a := <-l.socket.accepted:
		return a.conn, a.err
	case <-l.group.draining:
		l.idle.Store(true)
	case <-l.closed:
	}
	<-l.closed
	return nil, net.ErrClosed
}

func (l *groupListener) Close() error {
	l.closeOnce()
	return nil
}

func (l *groupListener) Addr() net.Addr { return l.socket.listener.Addr() }
