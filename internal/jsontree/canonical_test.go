package jsontree

import (
	"crypto/sha256"
	"encoding/json"
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"
)

// flushSize is that of the buffer in front of the hash.
var flushSize = NewCanonical(sha256.New()).out.Size()

func digest(c *Canonical, value Value, without ...string) string {
	c.Value(value, without...)
	return string(c.Sum(nil))
}

func TestDigestsAreEqualExactlyWhenValuesAre(t *testing.T) {
	r, c := rand.New(rand.NewPCG(3, 4)), NewCanonical(sha256.New())
	valueOf, digestOf := map[string]string{}, map[string]string{}
	for range 20_000 {
		text := generate(r, 3)
		sorted, _ := json.Marshal(standard(t, []byte(text)))
		value, sum := string(sorted), digest(c, mustParse(t, text))
		if earlier, seen := valueOf[sum]; seen && earlier != value {
			t.Fatalf("%s and %s have one digest", earlier, value)
		}
		if earlier, seen := digestOf[value]; seen && earlier != sum {
			t.Fatalf("%s has two digests", value)
		}
		valueOf[sum], digestOf[value] = value, sum
	}
}

func TestEverySpellingOfAStringHasItsDigest(t *testing.T) {
	characters := [][]string{
		{`\\`, `\u005c`, `\u005C`}, {`\"`, `\u0022`}, {`/`, `\/`, `\u002f`}, {`u`, `\u0075`}, {`n`}, {`\n`, `\u000A`}, {`\b`, `\u0008`},
		{`\u001f`, `\u001F`}, {"\x7f", `\u007f`}, {`<`, `\u003c`}, {"\u2028", `\u2028`}, {`😀`, `\uD83D\ude00`}, {`0075`}, {"xyz"}, {strings.Repeat("x", flushSize-3)},
	}
	r, c := rand.New(rand.NewPCG(5, 6)), NewCanonical(sha256.New())
	textOf := map[string]string{}
	for range 5000 {
		a, b := `"`, `"`
		for range r.IntN(12) {
			spellings := characters[r.IntN(len(characters))]
			a, b = a+spellings[r.IntN(len(spellings))], b+spellings[r.IntN(len(spellings))]
		}
		value := mustParse(t, a+`"`)
		sum := digest(c, value)
		if earlier, seen := textOf[sum]; sum != digest(c, mustParse(t, b+`"`)) || seen && earlier != value.Text() {
			t.Fatalf("%s should have the digest of %s, and of no other text", a, b)
		}
		textOf[sum] = value.Text()
	}
}

func FuzzCanonical(f *testing.F) {
	long := strings.Repeat("x", 2*flushSize)
	f.Add(`{"a":1,"b":[2]}`, `{"b":[2],"\u0061":1}`)
	f.Add(`[["a"],"b"]`, `[["a","b"]]`)
	f.Add(`["`+long+`\n","a"]`, `["`+long+`\u000a","a"]`)
	f.Add(`["`+long+`a"]`, `["`+long+`b"]`)
	f.Fuzz(func(t *testing.T, a, b string) {
		valueA, errA := Parse([]byte(a))
		valueB, errB := Parse([]byte(b))
		if errA != nil || errB != nil {
			return
		}
		c := NewCanonical(sha256.New())
		if equal := reflect.DeepEqual(standard(t, []byte(a)), standard(t, []byte(b))); equal != (digest(c, valueA) == digest(c, valueB)) {
			t.Fatalf("%s and %s: equal is %t, and their digests say otherwise", a, b, equal)
		}
	})
}

func TestWithoutDropsTopLevelKeysOnly(t *testing.T) {
	c := NewCanonical(sha256.New())
	if digest(c, mustParse(t, `{"id":1,"a":{"id":2}}`), "id") != digest(c, mustParse(t, `{"a":{"id":2}}`)) {
		t.Error("the digests differ")
	}
}

func TestStringsKeepTheirBounds(t *testing.T) {
	long := strings.Repeat("x", 3*flushSize)
	c, seen := NewCanonical(sha256.New()), map[string]bool{}
	for i, texts := range [][]string{{}, {""}, {"ab"}, {"a", "b"}, {"ab", ""}, {long + "a"}, {long + "b"}, {"a" + long}, {"b" + long}, {long, "a"}} {
		for _, text := range texts {
			c.String(text)
		}
		sum := string(c.Sum(nil))
		if seen[sum] {
			t.Errorf("list %d has the digest of an earlier one", i)
		}
		seen[sum] = true
	}
}
