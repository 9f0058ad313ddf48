package upstream

import (
	"bytes"
	"io"
	"log"
)

// stray begins the line in which Go's HTTP/1.1 client quotes what a server sent past the end of an answer.
var stray = []byte("Unsolicited response received on idle HTTP channel")

// censorLog keeps that quote out of the standard logger, for which the transport has no option.
// It is called for each request, because Caddy points the logger anew at every load, failed ones too.
func censorLog() {
	out := log.Writer()
	if _, done := out.(censored); !done {
		log.SetOutput(censored{out})
	}
}

type censored struct{ io.Writer }

func (c censored) Write(line []byte) (int, error) {
	if !bytes.Contains(line, stray) {
		return c.Writer.Write(line)
	}
	_, err := io.WriteString(c.Writer, "a server sent bytes past the end of an answer, so its connection was closed\n")
	return len(line), err
}
