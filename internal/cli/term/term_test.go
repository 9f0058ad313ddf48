package term

import (
	"errors"
	"strings"
	"testing"
)

func TestALineEscapesAllButMarkup(t *testing.T) {
	var out strings.Builder
	p := Printer{out: &out, coloured: true}
	p.Line("%s\t%-6s|%s|%v|%3d", p.Paint(Red, "a\x1b"), "b\n", []byte("é\u202e"), errors.New("c\r"), 7)
	if want := "\x1b[31ma\\x1b\x1b[0m\tb\\n    |é\\u202e|c\\r|  7\n"; out.String() != want {
		t.Errorf("got %q, want %q", out.String(), want)
	}
}
