// Package door passes one listening socket from each HTTP server to the next without
// losing a connection. Closing a socket resets the connections in its queue, and a
// server that is shutting down drops those whose first request it has not read yet.
package door

import (
	"net"
	"sync"
)

// Door is a socket that outlives the servers behind it.
type Door struct {
	listener net.Listener
	arrivals chan arrival
	closed   chan struct{}
}

type arrival struct {
	conn net.Conn
	err  error
}

// New takes over a listener.
func New(listener net.Listener) *Door {
	d := &Door{listener: listener, arrivals: make(chan arrival), closed: make(chan struct{})}
	go d.accept()
	return d
}

// accept passes errors on too: the server knows which to wait out.
func (d *Door) accept() {
	for {
		conn, err := d.listener.Accept()
		select {
		case d.arrivals <- arrival{conn, err}:
		case <-d.closed:
			if err == nil {
				conn.Close()
			}
			return
		}
	}
}

// Close closes the socket.
func (d *Door) Close() error {
	close(d.closed)
	return d.listener.Close()
}

// entrance is one server's listener on a Door.
type entrance struct {
	door  *Door
	shift *Shift
	// idle is closed once the server has been given its last connection, and has come back for more.
	idle, closed       chan struct{}
	markIdle, shutOnce func()
}

// Listener returns a listener that gets the door's connections during a shift. release is called when it closes.
func (s *Shift) Listener(d *Door, release func()) net.Listener {
	e := &entrance{door: d, shift: s, idle: make(chan struct{}), closed: make(chan struct{})}
	e.markIdle = sync.OnceFunc(func() { close(e.idle) })
	e.shutOnce = sync.OnceFunc(func() {
		close(e.closed)
		e.markIdle()
		release()
	})
	s.mu.Lock()
	defer s.mu.Unlock()
	s.entrances = append(s.entrances, e)
	return e
}

func (e *entrance) Accept() (net.Conn, error) {
	select {
	case <-e.shift.begun:
	case <-e.closed:
		return nil, net.ErrClosed
	}
	select {
	case a := <-e.door.arrivals:
		return a.conn, a.err
	case <-e.shift.ended:
		e.markIdle()
	case <-e.closed:
	}
	<-e.closed
	return nil, net.ErrClosed
}

func (e *entrance) Close() error {
	e.shutOnce()
	return nil
}

func (e *entrance) Addr() net.Addr { return e.door.listener.Addr() }
