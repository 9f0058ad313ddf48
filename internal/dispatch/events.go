package dispatch

import (
	"bufio"
	"bytes"
	"io"
)

// eventRewriter is an event stream in which each event's data has been through a function.
type eventRewriter struct {
	lines   *bufio.Scanner
	rewrite func(data []byte) []byte
	ready   bytes.Buffer
}

func newEventRewriter(source io.Reader, rewrite func([]byte) []byte) *eventRewriter {
	lines := bufio.NewScanner(source)
	lines.Buffer(nil, maxAnswer)
	return &eventRewriter{lines: lines, rewrite: rewrite}
}

func (e *eventRewriter) Read(p []byte) (int, error) {
	if e.ready.Len() == 0 {
		if err := e.nextEvent(); err != nil {
			return 0, err
		}
	}
	return e.ready.Read(p)
}

// nextEvent drops an event that the stream ends in the middle of, as a client would.
func (e *eventRewriter) nextEvent() error {
	var data []byte
	for e.lines.Scan() && len(data)+e.ready.Len() <= maxAnswer {
		line := e.lines.Bytes()
		if value, isData := bytes.CutPrefix(line, []byte("data:")); isData {
			data = append(append(data, bytes.TrimPrefix(value, []byte(" "))...), '\n')
			continue
		}
		if len(line) > 0 {
			e.ready.Write(line)
			e.ready.WriteByte('\n')
			continue
		}
		for dataLine := range bytes.Lines(e.rewrite(data)) {
			e.ready.WriteString("data: ")
			e.ready.Write(dataLine)
		}
		return e.ready.WriteByte('\n')
	}
	switch {
	case e.lines.Err() != nil:
		return e.lines.Err()
	case len(data)+e.ready.Len() > maxAnswer:
		return bufio.ErrTooLong
	}
	return io.EOF
}
