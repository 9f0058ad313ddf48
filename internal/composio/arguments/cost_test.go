//go:build unix && !race

package arguments_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/firma-composio/caddy-firma/catalogs"
	"github.com/firma-composio/caddy-firma/internal/composio"
	"github.com/firma-composio/caddy-firma/internal/jsontree"
	"github.com/firma-composio/caddy-firma/internal/pipeline/action"
)

// places are tools with many rules, and arguments with $ for a value or & for members.
var places = [][2]string{
	{"GOOGLECALENDAR_PATCH_EVENT", `{&}`},
	{"GOOGLECALENDAR_PATCH_EVENT", `{"stray":$}`},
	{"GOOGLECALENDAR_PATCH_EVENT", `{"guests":$}`},
	{"GOOGLECALENDAR_PATCH_EVENT", `{"attendees":$}`},
	{"GOOGLECALENDAR_PATCH_EVENT", `{"visibility":$}`},
	{"GOOGLECALENDAR_BATCH_EVENTS", `{"operations":$}`},
	{"GOOGLECALENDAR_BATCH_EVENTS", `{"operations":{"body":$}}`},
	{"GOOGLECALENDAR_ACL_INSERT", `{"scope":$}`},
	{"GOOGLECALENDAR_ACL_WATCH", `{"address":$}`},
	{"GMAIL_SEND_EMAIL", `{"to":$}`},
	{"GMAIL_ADD_LABEL_TO_EMAIL", `{"add_label_ids":$}`},
	{"SLACK_OPEN_DM", `{"users":$}`},
	{"SLACK_OPEN_DM", `{"stray":$}`},
}

// pieces are repeated to make keys and strings.
var pieces = []string{
	"\ufdfa", "\u200b", "\u00ad", "é", "\u0301", "ａ", "山", "𝐚", "a", "_", "\n", " ", "a,", "aB", "a@b.co,", "#a ", "(", "=?utf-8?q?a?= ",
	"a@bücher.example,", "a@é.co,a@è.co,", "A <a@b.co>,", "a@b.co (a),", "https://a.co/ ", "%41", "[", "C123456 ",
}

var frames = []string{"%s", "%s", "%s <a@b.co>", `"%s" <a@b.co>`, "a@%s.co", "%s@b.co", "https://%s.co", "a@b.co (%s)"}

// oddJSON writes values that are valid but costly to read.
type oddJSON struct{ *rand.Rand }

func pick[T any](o oddJSON, from []T) T { return from[o.IntN(len(from))] }

func quote(text string) string {
	quoted, _ := jsontext.AppendQuote(nil, text) // the text is valid UTF-8
	return string(quoted)
}

func (o oddJSON) text(size int) string {
	piece := pick(o, pieces)
	return fmt.Sprintf(pick(o, frames), strings.Repeat(piece, max(1, size/len(piece))))
}

func (o oddJSON) members(size, count, depth int) string {
	key, value := o.text(pick(o, []int{1, 16, 110, size / count})), o.value(pick(o, []int{1, size / count}), depth)
	members := make([]string, max(1, min(count, size/(len(key)+len(value)+6))))
	for i := range members {
		members[i] = quote(fmt.Sprint(key, i)) + ":" + value
	}
	return strings.Join(members, ",")
}

func (o oddJSON) value(size, depth int) string {
	if size < 4 {
		return pick(o, []string{`0`, `2`, `"a"`, `"[]"`, `"["`, `{}`, `[]`, `"a@b.co"`, `"\n"`})
	}
	switch o.IntN(min(6, 1+5*depth)) {
	case 1, 2:
		element := o.value(pick(o, []int{1, 30, 200, size / 4}), depth-1)
		return "[" + strings.Repeat(element+",", size/(len(element)+1)) + element + "]"
	case 3:
		return "{" + o.members(size, pick(o, []int{1, 250, size}), depth-1) + "}"
	case 4:
		return quote(o.value(size, depth-1))
	case 5:
		return strings.Repeat("[", 25) + o.value(size, depth-1) + strings.Repeat("]", 25)
	default:
		return quote(o.text(size))
	}
}

func (o oddJSON) batch() []byte {
	const size = 256 << 10
	calls, place := pick(o, []int{1, 8, 50}), pick(o, places)
	arguments := strings.NewReplacer("$", o.value(size/calls, 3), "&", o.members(size/calls, 250, 2)).Replace(place[1])
	call := `{"tool_slug":"` + place[0] + `","arguments":` + arguments + `}`
	return []byte(`{"tool_slug":"COMPOSIO_MULTI_EXECUTE_TOOL","arguments":{"tools":[` + strings.Repeat(call+",", calls-1) + call + `]}}`)
}

// cpuTime is the processor time used so far, which other programs on the machine do not add to.
func cpuTime(t *testing.T) time.Duration {
	var usage syscall.Rusage
	if err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage); err != nil {
		t.Fatal(err)
	}
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// Decoding a request and reading its effects and reach takes under 100 ms of CPU for each MiB.
func FuzzCostIsProportional(f *testing.F) {
	if testing.CoverMode() != "" {
		f.Skip("counting coverage takes CPU of its own")
	}
	tools, err := catalogs.Load()
	if err != nil {
		f.Fatal(err)
	}
	seeds, perMiB := uint64(300), 100*time.Millisecond
	if os.Getenv("FIRMA_TEST_LONG") != "" {
		seeds = 5000
	}
	if flag.Lookup("test.fuzz").Value.String() != "" {
		perMiB *= 4 // the fuzzer's own counters slow the code down
	}
	for seed := range seeds {
		f.Add(seed)
	}
	for _, costly := range []uint64{354, 922, 1927, 2237, 2674} { // keys of escapes, words or accents, and tiny strings
		f.Add(costly)
	}
	decoder, tree := composio.Decoder{Tools: tools}, new(jsontree.Tree)
	f.Fuzz(func(t *testing.T, seed uint64) {
		body := oddJSON{rand.New(rand.NewPCG(seed, 0))}.batch()
		// A small request is allowed what each of its calls may cost however short it is.
		allowed := perMiB * time.Duration(max(len(body), 256<<10)) / (1 << 20)
		least := time.Hour
		for try := 0; try < 5 && least > allowed; try++ {
			start := cpuTime(t)
			var call action.Call
			decoder.Decode(composio.Request{
				Method: http.MethodPost, Target: "/api/v3/tool_router/session/s/execute", Body: body, REST: true,
				Header: http.Header{"Content-Type": {"application/json"}},
			}, tree, &call)
			for i := range call.Steps {
				call.Steps[i].Reach()
			}
			least = min(least, cpuTime(t)-start)
			if len(call.Steps) == 0 && len(body) < jsontree.MaxNodes {
				t.Fatalf("the batch was not read: %v", call.Refusal)
			}
		}
		t.Logf("%v a MiB", least<<20/time.Duration(max(len(body), 256<<10)))
		if least > allowed {
			t.Errorf("%d bytes took %v: %+.250q", len(body), least, body[65:])
		}
	})
}
