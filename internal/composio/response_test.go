package composio

import (
	"bytes"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/firma-composio/caddy-firma/internal/pipeline/action"
	"github.com/firma-composio/caddy-firma/internal/state"
)

func TestReadSession(t *testing.T) {
	id, session, ok := ReadSession([]byte(`{"session_id":"trs_1","config":{"user_id":"ann","connected_accounts":{"Gmail":["a"],"gmail":"b","slack":null}}}`))
	want := state.Session{User: "ann", Accounts: map[string][]string{"gmail": {"a", "b"}}}
	if !ok || id != "trs_1" || !reflect.DeepEqual(session, want) {
		t.Errorf("got %q, %+v, %t", id, session, ok)
	}
	for _, response := range []string{
		``, `[]`, `{"config":{}}`, `{"session_id":"a","session_id":"b"}`, `{"session_id":"a","config":{"user_id":1}}`,
		`{"session_id":"a","config":{"connected_accounts":{"gmail":[1]}}}`,
	} {
		if _, _, ok := ReadSession([]byte(response)); ok {
			t.Errorf("learned from %s", response)
		}
	}
}

func keepsA(slug string) bool { return strings.HasPrefix(slug, "A") }

var listings = map[string]string{
	`{"items":[{"slug":"A1"}, {"slug":"B"},{"slug": "\u00412"}], "n":3}`: `{"items":[{"slug":"A1"},{"slug": "\u00412"}], "n":3}`,
	`{"items":[ {"slug":"A1"} , {"slug":"A2"} ]}`:                        `{"items":[ {"slug":"A1"} , {"slug":"A2"} ]}`,
	`{"items":[{"slug":"B"},7]}`:                                         `{"items":[]}`,
	`{"items":{"slug":"B"}}`:                                             `{"items":{"slug":"B"}}`,
}

func TestFilterTools(t *testing.T) {
	asMCP := func(text string) string {
		return `{"id":1,"result":` + strings.NewReplacer("items", "tools", "slug", "name").Replace(text) + `}`
	}
	for response, want := range listings {
		if got, _ := FilterTools(action.ResponseRESTTools, []byte(response), keepsA); string(got) != want {
			t.Errorf("%s became %s", response, got)
		}
		if got, _ := FilterTools(action.ResponseMCPTools, []byte(asMCP(response)), keepsA); string(got) != asMCP(want) {
			t.Errorf("%s became %s", asMCP(response), got)
		}
	}
}

func FuzzFilterTools(f *testing.F) {
	for response := range listings {
		f.Add(response)
	}
	f.Fuzz(func(t *testing.T, text string) {
		response := []byte(text)
		got, ok := FilterTools(action.ResponseRESTTools, response, keepsA)
		if string(response) != text {
			t.Fatal("the response was changed in place")
		}
		want, isListing := readStrictly(response).(map[string]any)
		items, hasItems := want["items"].([]any)
		if !isListing {
			if ok && bytes.ContainsRune(got, '{') && readStrictly(got) == nil {
				t.Fatalf("%s was passed on as %s, which cannot be read", response, got)
			}
			return
		}
		if !hasItems {
			if !bytes.Equal(got, response) {
				t.Fatalf("%s is no listing, and became %s", response, got)
			}
			return
		}
		want["items"] = slices.DeleteFunc(items, func(item any) bool {
			tool, _ := item.(map[string]any)
			slug, _ := tool["slug"].(string)
			return !keepsA(slug)
		})
		if !reflect.DeepEqual(readStrictly(got), want) {
			t.Fatalf("%s became %s", response, got)
		}
	})
}

func TestCallable(t *testing.T) {
	tools := newDecoder(t).Tools
	onlyReads := func(a *action.Action) bool { return !a.IsWrite() }
	for slug, want := range map[string]bool{
		read: true, multiExecute: true, searchTools: true, manageConnections: true,
		"GMAIL_SEND_EMAIL": false, "SLACK_DOWNLOAD_SLACK_FILE": false, remoteBash: false, "NO_SUCH_TOOL": false,
	} {
		if got := Callable(tools, slug, onlyReads); got != want {
			t.Errorf("%s: got %t", slug, got)
		}
	}
	if Callable(tools, manageConnections, func(*action.Action) bool { return false }) {
		t.Error("connections are listed for an agent that can do nothing with them")
	}
}

func TestACutEmojiHidesNoSessionOrAccount(t *testing.T) {
	id, session, ok := ReadSession([]byte(`{"session_id":"s1","config":{"user_id":"ann"},"note":"\ud83d"}`))
	if !ok || id != "s1" || session.User != "ann" {
		t.Errorf("read session %q as %+v, %t", id, session, ok)
	}
	accounts, ok := ReadAccounts([]byte(`{"items":[{"id":"ca_1","alias":"\ud83d"}]}`), "ann")
	if !ok || !slices.Equal(accounts, []string{"ca_1"}) {
		t.Errorf("read the accounts as %q, %t", accounts, ok)
	}
}
