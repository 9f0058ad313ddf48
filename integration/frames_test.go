package integration

import (
	"bytes"
	"io"
	"testing"

	"golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"
)

// framePeer speaks HTTP/2 frame by frame, to do what no real client or server would.
// It leaves write errors for the test to notice by what fails to happen.
type framePeer struct{ *http2.Framer }

func framesOn(conn io.ReadWriter) framePeer {
	framer := http2.NewFramer(conn, conn)
	framer.ReadMetaHeaders = hpack.NewDecoder(4096, nil)
	return framePeer{framer}
}

// newFramePeer starts a client whose windows are so large that only its socket holds a sender back.
func newFramePeer(conn io.ReadWriter) framePeer {
	peer := framesOn(conn)
	_, _ = io.WriteString(conn, http2.ClientPreface)
	_ = peer.WriteSettings(http2.Setting{ID: http2.SettingInitialWindowSize, Val: 1 << 30})
	_ = peer.WriteWindowUpdate(0, 1<<30)
	return peer
}

// open sends headers, as names and values in turn. Only a GET ends its stream with them.
func (p framePeer) open(stream uint32, fields ...string) {
	var block bytes.Buffer
	encoder := hpack.NewEncoder(&block)
	for i := 0; i < len(fields); i += 2 {
		_ = encoder.WriteField(hpack.HeaderField{Name: fields[i], Value: fields[i+1], Sensitive: true})
	}
	_ = p.WriteHeaders(http2.HeadersFrameParam{StreamID: stream, BlockFragment: block.Bytes(), EndHeaders: true, EndStream: fields[1] == "GET"})
}

func (p framePeer) awaitStatus(t *testing.T) string {
	t.Helper()
	for {
		frame, err := p.ReadFrame()
		if err != nil {
			t.Fatal(err)
		}
		if headers, ok := frame.(*http2.MetaHeadersFrame); ok {
			return headers.PseudoValue("status")
		}
	}
}
