package audit_test

import (
	"bytes"
	"crypto/ed25519"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/firma-composio/caddy-firma/internal/audit"
)

// manualVerifier follows the Format section of docs/audit.md step by step, with the standard library alone.
type manualVerifier map[string]ed25519.PublicKey

var manual64 = base64.StdEncoding

func (v manualVerifier) trust(text string) {
	raw, _ := manual64.DecodeString(strings.SplitN(text, "+", 3)[2])
	v[fmt.Sprintf("%x", sha256.Sum256(append([]byte("firma-audit\n"), raw...)))[:8]] = raw[1:]
}

type manualLine struct {
	V, Seq, Through  int
	Chain, Key, Kind string
	Prev             []byte

	index, count int
	root         []byte
	note         string
}

func manualRoot(leaf []byte, index, count int, path []byte) []byte {
	if count == 1 && len(path) == 0 {
		hash := sha256.Sum256(append([]byte{0}, leaf...))
		return hash[:]
	} else if count == 1 || len(path) < 32 {
		return nil
	}
	split := 1
	for split*2 < count {
		split *= 2
	}
	below, sibling := path[:len(path)-32], path[len(path)-32:]
	left, right := sibling, sibling
	if index < split {
		left = manualRoot(leaf, index, split, below)
	} else {
		right = manualRoot(leaf, index-split, count-split, below)
	}
	hash := sha256.Sum256(slices.Concat([]byte{1}, left, right))
	return hash[:]
}

func (v manualVerifier) line(text []byte) (l manualLine, ok bool) {
	at := bytes.LastIndex(text, []byte(`,"proof":"`))
	if at < 0 || json.Unmarshal(text, &l) != nil || l.V != 1 || v[l.Key] == nil {
		return l, false
	}
	encoded, ended := strings.CutSuffix(string(text[at+len(`,"proof":"`):]), "\"}\n")
	proof, _ := manual64.DecodeString(encoded)
	if !ended || manual64.EncodeToString(proof) != encoded || len(proof) < 66 || proof[0] > proof[1] {
		return l, false
	}
	l.index, l.count = int(proof[0]), int(proof[1])+1
	l.root = manualRoot(text[:at], l.index, l.count, proof[66:])
	signed := fmt.Sprintf("firma-audit/v1/%s\n%d\n%s\n%d\n", l.Chain, l.Seq-l.index+l.count-1, manual64.EncodeToString(l.root), l.count)
	var id []byte
	_, _ = fmt.Sscanf(l.Key, "%x", &id)
	l.note = signed + "\n— firma-audit " + manual64.EncodeToString(append(id, proof[2:66]...)) + "\n"
	return l, ed25519.Verify(v[l.Key], []byte(signed), proof[2:66])
}

func (v manualVerifier) log(lines [][]byte, checkpoint string) error {
	var last manualLine
	first, retired, reached := 0, 0, false
	for i, text := range lines {
		l, ok := v.line(text)
		follows := l.root
		if l.index == 0 {
			follows = l.Prev
		}
		if i == 0 {
			first = l.Seq
		} else {
			ok = ok && l.Chain == last.Chain && l.Seq == last.Seq+1 && bytes.Equal(follows, last.root) && (l.index == 0) == (last.index == last.count-1)
		}
		if !ok {
			return fmt.Errorf("line %d fails", i+1)
		}
		if l.Kind == "retire" {
			retired = max(retired, l.Through)
		}
		last, reached = l, reached || l.note == checkpoint
	}
	if first > retired+1 || last.index != last.count-1 || !reached {
		return errors.New("the log is not whole")
	}
	return nil
}

func TestAVerifierWrittenFromTheManualAgrees(t *testing.T) {
	fresh, frozen, verifier := newRig(t).open().batches(1, 2, 3, 7, 64, 70, 5), &rig{TB: t, dir: "testdata/v1"}, manualVerifier{}
	for _, key := range fresh.keys() {
		verifier.trust(key.Text)
	}
	for _, key := range strings.Fields(string(frozen.read("testdata/v1/keys.pub"))) {
		verifier.trust(key)
	}
	note, err := audit.Checkpoint(fresh.dir, fresh.keys())
	fresh.must(err)

	for r, checkpoint := range map[*rig]string{fresh: string(note), frozen: string(frozen.read("testdata/v1/checkpoint"))} {
		var lines [][]byte
		for _, path := range r.glob("*.jsonl") {
			lines = append(lines, r.lines(path)...)
		}
		r.must(verifier.log(lines, checkpoint))
		for name, tampered := range map[string][][]byte{
			"first line": lines[1:], "last line": lines[:len(lines)-1], "middle line": slices.Delete(slices.Clone(lines), 4, 5),
			"edit": slices.Replace(slices.Clone(lines), 2, 3, bytes.Replace(lines[2], []byte(`"time":"2`), []byte(`"time":"3`), 1)),
		} {
			if verifier.log(tampered, checkpoint) == nil {
				t.Errorf("%s: tampering with the %s passes", r.dir, name)
			}
		}
	}
}
