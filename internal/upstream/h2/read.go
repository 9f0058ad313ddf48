package h2

import (
	"errors"
	"io"
	"net/http"
	"strconv"
	"strings"

	"golang.org/x/net/http2"
)

// maxInterim bounds the 1xx answers before the real one.
const maxInterim = 16

// read takes the server's frames until the connection ends.
func (c *Conn) read() {
	var received uint32 // since the connection's window was last refilled
	for {
		frame, err := c.in.ReadFrame()
		c.frames.Add(1)
		if invalid, ok := errors.AsType[http2.StreamError](err); ok {
			c.onStream(invalid.StreamID, func(*stream) bool { return false })
			continue
		}
		if err != nil {
			c.fail(plain(err))
			return
		}

		switch frame := frame.(type) {
		case *http2.MetaHeadersFrame:
			c.onStream(frame.StreamID, func(s *stream) bool { return s.takeHeaders(frame) })
		case *http2.DataFrame:
			c.onStream(frame.StreamID, func(s *stream) bool { return s.takeData(frame) })
			if received += frame.Length; received >= connWindow/2 {
				credit := received
				c.reply(func() { _ = c.out.WriteWindowUpdate(0, credit) })
				received = 0
			}
		case *http2.WindowUpdateFrame:
			c.widen(frame)
		case *http2.RSTStreamFrame:
			c.mu.Lock()
			if s := c.streams[frame.StreamID]; s != nil {
				s.end(errReset)
				c.forget(s)
			}
			c.mu.Unlock()
		case *http2.GoAwayFrame:
			c.goAway(frame.LastStreamID)
		case *http2.SettingsFrame:
			err = c.applySettings(frame)
		case *http2.PingFrame:
			if !frame.IsAck() {
				c.reply(func() { _ = c.out.WritePing(true, frame.Data) })
			}
		case *http2.PushPromiseFrame:
			err = errInvalid
		}
		if err != nil {
			c.fail(errInvalid)
			return
		}
	}
}

func (c *Conn) reply(frame func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.owe(frame)
}

// onStream gives a frame to its stream, if that still wants any, and resets the stream if the frame is not valid there.
func (c *Conn) onStream(id uint32, take func(*stream) (valid bool)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if s := c.streams[id]; s != nil && s.err == nil && !take(s) {
		s.end(errInvalid)
		s.reset(http2.ErrCodeProtocol)
	}
}

func (s *stream) takeHeaders(frame *http2.MetaHeadersFrame) (valid bool) {
	fields := frame.RegularFields()
	header, values := make(http.Header, len(fields)), make([]string, len(fields))
	for i, field := range fields {
		name := s.conn.canonical(field.Name)
		if values[i] = field.Value; header[name] == nil {
			header[name] = values[i : i+1 : i+1]
		} else {
			header[name] = append(header[name], field.Value)
		}
	}
	if frame.Truncated {
		return false
	}
	if s.status != 0 {
		s.trailer = header
		return frame.StreamEnded() && s.finish()
	}

	status, err := strconv.Atoi(frame.PseudoValue("status"))
	if err != nil || status < http.StatusContinue || status > 999 {
		return false
	}
	if status < http.StatusOK {
		s.interim++
		return s.interim <= maxInterim && !frame.StreamEnded()
	}
	length := int64(-1)
	if declared := header["Content-Length"]; declared != nil {
		if length, err = strconv.ParseInt(declared[0], 10, 64); err != nil || length < 0 || len(declared) > 1 {
			return false
		}
	}
	if s.expected = length; s.isHead || status == http.StatusNoContent || status == http.StatusNotModified {
		s.expected = 0
	} else if frame.StreamEnded() && length < 0 {
		length = 0
	}
	s.status, s.isSmall = status, 0 <= length && length <= smallAnswer
	s.response = http.Response{StatusCode: status, Proto: "HTTP/2.0", ProtoMajor: 2, Header: header, ContentLength: length, Body: s}
	s.response.Trailer = announced(header["Trailer"])
	return s.progress(frame.StreamEnded())
}

// announced returns the trailers that a Trailer header names, without values, as net/http does.
func announced(lines []string) http.Header {
	if lines == nil {
		return nil
	}
	trailer := http.Header{}
	for name := range strings.SplitSeq(strings.Join(lines, ","), ",") {
		if name = strings.TrimSpace(name); name != "" {
			trailer[http.CanonicalHeaderKey(name)] = nil
		}
	}
	return trailer
}

func (s *stream) takeData(frame *http2.DataFrame) (valid bool) {
	size := int64(len(frame.Data()))
	s.unacked += int64(frame.Length)
	s.consumed += int64(frame.Length) - size // padding needs no reading
	if s.status == 0 || s.unacked > streamWindow || s.expected >= 0 && size > s.expected {
		return false
	}
	if s.expected >= 0 {
		s.expected -= size
	}
	s.enqueue(frame.Data())
	return s.progress(frame.StreamEnded())
}

func (s *stream) progress(isLast bool) (valid bool) {
	if isLast {
		return s.finish()
	}
	if s.isAnswered() {
		s.signal()
	}
	return true
}

func (s *stream) finish() (isWhole bool) {
	if s.expected > 0 {
		return false
	}
	s.end(io.EOF)
	if s.unsent == 0 { // otherwise Close resets our half
		s.conn.forget(s)
	}
	return true
}

// canonical needs mu.
func (c *Conn) canonical(name string) string {
	canonical, known := c.names[name]
	if !known {
		if canonical = http.CanonicalHeaderKey(name); len(c.names) < maxRememberedNames {
			c.names[name] = canonical
		}
	}
	return canonical
}

func (c *Conn) widen(frame *http2.WindowUpdateFrame) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if s := c.streams[frame.StreamID]; s != nil {
		if s.window += int64(frame.Increment); s.unsent > 0 {
			s.signal()
		}
	} else if frame.StreamID == 0 {
		wasShut := c.window <= 0
		if c.window += int64(frame.Increment); wasShut {
			c.wakeSenders()
		}
	}
}

func (c *Conn) wakeSenders() {
	for _, s := range c.streams {
		if s.unsent > 0 {
			s.signal()
		}
	}
}

// goAway lets the requests that the server has taken finish, and ends the rest.
func (c *Conn) goAway(lastTaken uint32) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.err = errGoAway
	open := len(c.streams)
	for id, s := range c.streams {
		if id > lastTaken {
			s.end(errGoAway)
			delete(c.streams, id)
		}
	}
	if len(c.streams) < open {
		c.quota.noteCut((lastTaken + 1) / 2)
	}
	c.closeIfDrained()
}

// applySettings owes its acknowledgement, which so follows every frame made under the old settings.
func (c *Conn) applySettings(frame *http2.SettingsFrame) error {
	if frame.IsAck() {
		return nil
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	defer c.owe(func() { _ = c.out.WriteSettingsAck() })
	return frame.ForeachSetting(func(setting http2.Setting) error {
		switch setting.ID {
		case http2.SettingMaxConcurrentStreams:
			// Node counts a stream for a moment after its end, and resets a request that comes at its limit.
			c.maxStreams = int(min(setting.Val-setting.Val/4, maxStreams))
		case http2.SettingHeaderTableSize:
			c.owe(func() { c.headers.SetMaxDynamicTableSize(setting.Val) })
		case http2.SettingInitialWindowSize:
			window := int64(setting.Val)
			for _, s := range c.streams {
				s.window += window - c.newWindow
			}
			c.newWindow = window
			c.wakeSenders()
		}
		return setting.Valid()
	})
}
