package mcp

import (
	"bytes"
	"errors"
	"io"
	"strings"
	"testing"
	"testing/iotest"
)

const mark = "\xef\xbb\xbf"

// shout replaces x, stops after "last" and refuses "bad".
func shout(message []byte) ([]byte, error) {
	switch string(message) {
	case "last":
		return message, io.EOF
	case "bad":
		return message, errors.ErrUnsupported
	}
	return bytes.ReplaceAll(message, []byte("x"), []byte("X")), nil
}

func TestEvents(t *testing.T) {
	for stream, want := range map[string]string{
		"event: a\ndata: x\n\n":               "event: a\ndata: X\n\n",
		"data:x\r\nid: 1\r\ndata:  y\r\n\r\n": "id: 1\ndata: X\ndata:  y\n\n",
		"data:x\r\rdata:y\r\r":                "data: X\n\ndata:y\r\r",
		"data:y\r\n: note\r\nid:1\r\n\r\n":    "data:y\r\n: note\r\nid:1\r\n\r\n",
		mark + "data: x\n\n":                  "data: X\n\n",
		"id: 1\ndata:\n\n: ping\n":            "id: 1\ndata:\n\n: ping\n",
		"data: x\n\nevent: cut\ndata: y\n":    "data: X\n\n",
		"data: last\n\ndata: y\n\n":           "data: last\n\n",
	} {
		for _, source := range []io.Reader{strings.NewReader(stream), iotest.OneByteReader(strings.NewReader(stream))} {
			if got, err := io.ReadAll(Filter{Message: shout}.Events(source)); string(got) != want || err != nil {
				t.Errorf("%q became %q, %v", stream, got, err)
			}
		}
	}
	got, err := io.ReadAll(Filter{Message: shout}.Events(strings.NewReader("data: y\n\ndata: bad\n\ndata: y\n\n")))
	if string(got) != "data: y\n\n" || !errors.Is(err, errors.ErrUnsupported) {
		t.Errorf("a refused event gave %q, %v", got, err)
	}
}

func TestBody(t *testing.T) {
	for text, want := range map[string]string{"x": "X", mark + "x": "X", mark + "y": mark + "y", "": "", "last": "last"} {
		body, length, err := Filter{Message: shout}.Body(strings.NewReader(text))
		if err != nil {
			t.Fatal(err)
		}
		if got, _ := io.ReadAll(body); string(got) != want || length != int64(len(want)) {
			t.Errorf("%q became %q of length %d", text, got, length)
		}
	}
}

func TestMessagesOverTheLimit(t *testing.T) {
	huge := strings.Repeat("data: "+strings.Repeat("x", 1<<20)+"\n", MaxMessage>>20+1) + "\n"
	optional, required := Filter{Message: shout}, Filter{Message: shout, Required: true}
	body, _, err := optional.Body(strings.NewReader(huge))
	if err != nil {
		t.Fatal(err)
	}
	for _, passed := range []io.Reader{body, optional.Events(strings.NewReader(huge))} {
		if got, err := io.ReadAll(passed); string(got) != huge || err != nil {
			t.Errorf("%d bytes were passed on as %d, %v", len(huge), len(got), err)
		}
	}
	if got, err := io.ReadAll(required.Events(strings.NewReader(huge))); len(got) > 0 || !errors.Is(err, ErrTooLarge) {
		t.Errorf("a required filter passed on %d bytes, %v", len(got), err)
	}
	if _, _, err := required.Body(strings.NewReader(huge)); !errors.Is(err, ErrTooLarge) {
		t.Errorf("a required filter gave %v", err)
	}
}

func TestResponseTo(t *testing.T) {
	for _, c := range []struct {
		id, message, resultType string
		ok                      bool
	}{
		{`1`, `{"id":1,"result" : {}}`, "", true},
		{`1.0`, `{"result":{"resultType":"input_required"},"id":1}`, InputRequired, true},
		{`"\u0061"`, `{"id":"a","error":{"code":1}}`, "", true},
		{`1`, `{"id":1,"result":{"text":"\ud83d","data":{"resultType":"input_required"}}}`, "", true},
		{`1`, `{"id":"1","result":{}}`, "", false},
		{`1`, `{"id":2,"result":{}}`, "", false},
		{`1`, `{"id":1,"method":"elicitation/create","params":{"result":{}}}`, "", false},
		{`1`, `{"id":1,"result":{`, "", false},
		{``, `{"result":{}}`, "", false},
	} {
		if asks, ok := ResponseTo([]byte(c.id), []byte(c.message)); asks != (c.resultType != "") || ok != c.ok {
			t.Errorf("%s for the id %s: got %t, %t", c.message, c.id, asks, ok)
		}
	}
}
