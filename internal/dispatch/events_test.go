package dispatch

import (
	"bytes"
	"io"
	"strings"
	"testing"
	"testing/iotest"
)

func TestEventRewriter(t *testing.T) {
	for stream, want := range map[string]string{
		"event: a\ndata: x\n\n":               "event: a\ndata: X\n\n",
		"data:x\r\nid: 1\r\ndata:  y\r\n\r\n": "id: 1\ndata: X\ndata:  Y\n\n",
		": ping\n\ndata: x\n\n":               ": ping\n\ndata: X\n\n",
		"data: x\n\nevent: cut\ndata: y\n":    "data: X\n\n",
	} {
		got, err := io.ReadAll(newEventRewriter(iotest.OneByteReader(strings.NewReader(stream)), bytes.ToUpper))
		if string(got) != want || err != nil {
			t.Errorf("%q became %q, %v", stream, got, err)
		}
	}
	endless := strings.Repeat("data: "+strings.Repeat("x", 1<<20)+"\n", maxAnswer>>20+1)
	if _, err := io.ReadAll(newEventRewriter(strings.NewReader(endless), bytes.ToUpper)); err == nil {
		t.Error("an event over the limit was taken")
	}
}
