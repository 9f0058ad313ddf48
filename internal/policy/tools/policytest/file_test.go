package policytest

import (
	"strings"
	"testing"
)

const head = "version: 1\ncases:\n"

func TestMistakesAreNamedWithTheirLine(t *testing.T) {
	const ok = "  - {call: A, expect: allow}\n"
	for text, want := range map[string]string{
		"":                         "t: this release reads test files that have the line `version: 1`",
		"version: 2\nsuites: []":   "`version: 1`",
		"version: 1":               "t has no cases",
		head + ok + "---\n" + head: "one document",
		head + ok + "polcy: a":     `t:4: unknown key "polcy", did you mean "policy"?`,
		head + "  - {call: A, expect: deny, rules: a}":                `t:3: unknown key "rules", did you mean "rule"?`,
		head + "  - {batch: [{call: A, user: u}], expect: deny}":      `t:3: unknown key "user"`,
		head + ok + "  - call: A":                                     "t:4: say what to expect",
		head + "  - {expect: allow}":                                  "t:3: give one of",
		head + "  - {steps: []}":                                      "t:3: give one of",
		head + "  - {steps: [{call: A, expect: deny}], expect: deny}": "t:3: beside steps",
		head + "  - {call: A, times: 0, expect: allow}":               "t:3: times must be",
		head + "  - {call: A, after: soon, expect: allow}":            `t:3: "soon" is not a length of time`,
		head + "  - {call: A, at: noon, expect: allow}":               `t:3: "noon" is not a time`,
		head + "  - {call: A, args: {a: 1, a: 2}, expect: allow}":     "t:3: jsontext: duplicate",
		head + "  - {call: A, args: &a {a: *a}, expect: allow}":       `t:3: the anchor "a" contains itself`,
		head + "  - call: A\n    args:\n      channel: #general\n":    "t:5: a value is missing",
		head + "  - A":       "t:3: expected keys",
		head + "\t- call: A": "indent with spaces",
		head + "  call: A":   "t:3: cannot read the map as a list",
	} {
		if _, err := Parse("t", text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %s", text, err, want)
		}
	}
}

func TestArgumentsStayAsWritten(t *testing.T) {
	for written, want := range map[string]string{
		`{day: 2026-08-01, code: 007, ts: 1.10, n: 12345678901234567890}`: `{"day":"2026-08-01","code":"007","ts":1.10,"n":12345678901234567890}`,
		`{1: no, true: True, null: null, "é": "5"}`:                       `{"1":"no","true":true,"null":null,"é":"5"}`,
		`{a: &who [x], b: *who}`:                                          `{"a":["x"],"b":["x"]}`,
		`'{"a": 1, "a": 2}'`:                                              `{"a": 1, "a": 2}`,
	} {
		file, err := Parse("t", head+"  - {call: A, expect: allow, args: "+written+"}")
		if err != nil {
			t.Fatal(err)
		}
		if got := string(file.Cases[0].Args); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
