package audit_test

import (
	"bytes"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/firma-composio/caddy-firma/internal/audit"
)

func TestTamperingIsNamed(t *testing.T) {
	original := newRig(t)
	original.settings.RotateSize = 4000
	original.open().batches(3, 4, 3, 4, 2, 2) // files of 7, 7 and 4 lines
	original.must(original.log.Close())
	head := original.checkpoint()
	original.verified(head)

	type files [][][]byte
	for name, c := range map[string]struct {
		tamper func(f files)
		want   string
	}{
		"edit":               {func(f files) { f[1][4] = bytes.Replace(f[1][4], []byte("allow"), []byte("abort"), 1) }, "2.jsonl:5: the line was changed"},
		"line removed":       {func(f files) { f[0] = slices.Delete(f[0], 4, 5) }, "1.jsonl:5: seq 5 is missing"},
		"first line removed": {func(f files) { f[0] = f[0][1:] }, "1.jsonl:1: seq 1 is missing"},
		"batch removed":      {func(f files) { f[1] = f[1][3:] }, "2.jsonl:1: seq 8 to 10 are missing"},
		"line repeated":      {func(f files) { f[0] = slices.Insert(f[0], 2, f[0][1]) }, "1.jsonl:3: seq 2 is repeated"},
		"batch repeated":     {func(f files) { f[2] = append(f[2], f[2][2:]...) }, "3.jsonl:5: seq 17 is repeated"},
		"lines swapped":      {func(f files) { f[0][4], f[0][5] = f[0][5], f[0][4] }, "1.jsonl:5: seq 5 is missing or out of order"},
		"blank line":         {func(f files) { f[0] = slices.Insert(f[0], 3, []byte("\n")) }, "1.jsonl:4: not a line"},
		"CRLF":               {func(f files) { f[0][0] = bytes.Replace(f[0][0], []byte("\n"), []byte("\r\n"), 1) }, "1.jsonl:1: the line ending"},
		"endless line":       {func(f files) { f[1][1] = bytes.Repeat([]byte("x"), 9<<20) }, "2.jsonl:2: "},
		"first file removed": {func(f files) { f[0] = nil }, "2.jsonl:1: seq 1 to 7 are missing"},
		"middle file gone":   {func(f files) { f[1] = nil }, "3.jsonl:1: seq 8 to 14 are missing"},
		"files swapped":      {func(f files) { f[1], f[2] = f[2], f[1] }, "2.jsonl:1: seq 8 to 14 are missing"},
		"last line removed":  {func(f files) { f[2] = f[2][:3] }, "3.jsonl:4: seq 18 is missing"},
		"last batch removed": {func(f files) { f[2] = f[2][:2] }, "3.jsonl:3: seq 17 to 18 are missing: the log ends before its checkpoint"},
		"newest file lost":   {func(f files) { f[2] = nil }, "2.jsonl:8: seq 15 to 18 are missing"},
	} {
		t.Run(name, func(t *testing.T) {
			r := original.copy()
			r.TB = t
			paths := r.glob("*.jsonl")
			f := files{r.lines(paths[0]), r.lines(paths[1]), r.lines(paths[2])}
			c.tamper(f)
			for i, lines := range f {
				if r.write(paths[i], lines...); lines == nil {
					r.must(os.Remove(paths[i]))
				}
			}
			r.wantFault(c.want, head)
		})
	}
}

func TestAnotherKeyOrHistoryFails(t *testing.T) {
	r := newRig(t).open().batches(2)
	fork := r.copy().open().batches(2, 1)
	head := r.batches(2).checkpoint()
	fork.wantFault("seq 4 differs from the checkpoint", head)

	path := fork.glob("*.jsonl")[0]
	fork.write(path, append(r.lines(r.glob("*.jsonl")[0]), fork.lines(path)[4])...)
	fork.wantFault(":5: seq 5 does not continue")

	resigned := newRig(t).open().batches(2, 2)
	resigned.storage = r.storage
	resigned.wantFault("1.jsonl:1: signed with key")

	replaced := newRig(t)
	replaced.storage = r.storage
	replaced.open().batches(5).wantFault("no log here is chain", head)
	replaced.write(filepath.Join(r.dir, "planted.jsonl"), replaced.read(replaced.glob("*.jsonl")[0]))
	r.wantFault("planted.jsonl:1: the line belongs to chain")
}

func TestAnUnfinishedBatchPassesOnlyWhileTheLogIsWritten(t *testing.T) {
	r := newRig(t).open().batches(2, 3)
	path := r.glob("*.jsonl")[0]
	text := r.read(path)
	r.write(path, text[:len(text)-5])
	if report := r.verify(); !report.OK || !report.Logs[0].Live {
		t.Errorf("report is %+v", report)
	}
	r.copy().wantFault(":5: the line is cut short")
}

func TestNothingIsNotVerified(t *testing.T) {
	r := newRig(t).open()
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	for dir, want := range map[string]error{
		r.dir: audit.ErrEmpty, t.TempDir(): audit.ErrEmpty, r.dir + "x": fs.ErrNotExist, "testdata/v1": context.Canceled,
	} {
		if report, err := audit.Verify(cancelled, []string{dir}, audit.VerifyOptions{}); report.OK || !errors.Is(err, want) {
			t.Errorf("%s: %v, want %v", dir, err, want)
		}
	}
}
