package audit_test

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"golang.org/x/mod/sumdb/tlog"

	"github.com/firma-composio/caddy-firma/internal/audit"
	"github.com/firma-composio/caddy-firma/internal/audit/keys"
	"github.com/firma-composio/caddy-firma/internal/audit/seal"
)

// testdata/v1 is never regenerated: it stands for the logs that people already keep.
func TestFrozenLogVerifies(t *testing.T) {
	r, trusted := &rig{TB: t, dir: "testdata/v1"}, keys.Set{}
	for _, text := range strings.Fields(string(r.read("testdata/v1/keys.pub"))) {
		key, err := keys.Parse(text)
		r.must(err)
		trusted[key.ID] = key
	}
	head, err := seal.OpenNote(r.read("testdata/v1/checkpoint"), trusted)
	r.must(err)
	report, err := audit.Verify(t.Context(), []string{r.dir}, audit.VerifyOptions{Keys: trusted, Checkpoints: []seal.Head{head}})
	r.must(err)
	if log := report.Logs[0]; !report.OK || log.FirstSeq != 3 || log.Checkpoint != log.LastSeq || len(log.Keys) != 2 {
		t.Fatalf("report is %+v", report)
	}
	r.wantTally(r.query(audit.Filter{}), map[string]int{"responded": 4, "not_sent": 2, "unknown": 1, "retire": 1, "count": 1, "repair": 1})
}

func TestEveryChangedByteFails(t *testing.T) {
	r := newRig(t).open()
	r.decide(make([]audit.Event, 3)).Finish(audit.Outcome{})
	r.must(r.log.Close())
	text, trusted := r.read(r.glob("*.jsonl")[0]), r.keys()
	const alphabet = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/"
	for at, was := range text {
		// The neighbour in the alphabet differs in the bit that lax base64 ignores.
		neighbour := alphabet[max(strings.IndexByte(alphabet, was), 0)^1]
		for _, edit := range [][]byte{{neighbour}, {was ^ 0x20}, {'\r', was}, {}} {
			fails := false
			for span := range seal.Check(slices.Concat(text[:at], edit, text[at+1:]), trusted) {
				if fails = span.Err != nil; fails {
					break
				}
			}
			if !fails {
				t.Fatalf("byte %d changed from %q to %q, and the lines verify", at, was, edit)
			}
		}
	}
}

// The proofs are checked here as the manual describes them, with tlog in place of our tree.
func TestProofsFollowRFC6962(t *testing.T) {
	r := newRig(t).open().batches(1, 2, 3, 5, 6, 7, 11, 33, 63, 64, 1)
	type fields struct {
		Seq   int64     `json:"seq"`
		Chain string    `json:"chain"`
		Key   string    `json:"key"`
		Prev  tlog.Hash `json:"prev"`
		Proof string    `json:"proof"`
	}
	lines, trusted := r.lines(r.glob("*.jsonl")[0]), r.keys()
	for _, line := range lines[:len(lines)-1] {
		var this, next fields
		r.must(json.Unmarshal(line, &this))
		proof, err := base64.StdEncoding.DecodeString(this.Proof)
		r.must(err)
		index, count := int64(proof[0]), int64(proof[1])+1
		last := this.Seq - index + count - 1
		r.must(json.Unmarshal(lines[last], &next))
		var path tlog.RecordProof
		for hash := range slices.Chunk(proof[66:], 32) {
			path = append(path, tlog.Hash(hash))
		}
		r.must(tlog.CheckRecord(path, count, next.Prev, index, tlog.RecordHash(line[:bytes.LastIndex(line, []byte(`,"proof":"`))])))
		if !trusted[this.Key].Verifier.Verify(fmt.Appendf(nil, "firma-audit/v1/%s\n%d\n%s\n%d\n", this.Chain, last, next.Prev, count), proof[2:66]) {
			t.Fatalf("seq %d: the signature is not over the documented text", this.Seq)
		}
		for span := range seal.Check(line, trusted) {
			r.must(span.Err)
		}
	}
}
