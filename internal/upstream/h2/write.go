package h2

import "context"

// maxOwed bounds the frames that wait for a server which asks for them and reads nothing.
const maxOwed = 10 * maxStreams

// lock takes the write lock, which flush releases.
func (c *Conn) lock(ctx context.Context) error {
	select {
	case c.writing <- struct{}{}:
		return nil
	default:
	}
	select {
	case c.writing <- struct{}{}:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// flush sends what was framed; framing into a buffer cannot fail. It never waits
// for the server, so that a request which is cancelled meanwhile ends at once.
func (c *Conn) flush() {
	if c.hasRoom(c.pending.Len()) {
		c.write()
	} else {
		go c.write()
	}
}

func (c *Conn) write() {
	if c.pending.Len() > 0 {
		if _, err := c.conn.Write(c.pending.Bytes()); err != nil {
			c.fail(plain(err))
		}
	}
	c.pending.Reset()
	<-c.writing
}

// owe needs mu, and has frame called soon, with mu and the write lock. The read loop must
// never wait for that lock: some servers stop reading until we have read what they wrote.
func (c *Conn) owe(frame func()) {
	switch c.owed = append(c.owed, frame); len(c.owed) {
	case 1:
		go func() {
			c.writing <- struct{}{}
			c.mu.Lock()
			c.settle()
			c.mu.Unlock()
			c.write()
		}()
	case maxOwed:
		go c.fail(errInvalid)
	}
}

// settle needs mu and the write lock.
func (c *Conn) settle() {
	for _, frame := range c.owed {
		frame()
	}
	c.owed = nil
}
