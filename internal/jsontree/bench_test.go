package jsontree

import (
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/cespare/xxhash/v2"
)

var benchmarkTexts = []struct{ name, body string }{
	{"500 bytes", strings.Repeat("x", 420)},
	{"1 MiB", strings.Repeat("x", 1<<20)},
	{"1 MiB of prose", prose("é")},
	{"1 MiB of prose in ASCII", prose(`\u00e9`)},
	{"1 MiB of escapes", strings.Repeat(`line\n\"\u00e9\"`, 1<<16)},
}

// prose has a line break, a quote or the letter about every 30 bytes.
func prose(letter string) string {
	r := rand.New(rand.NewPCG(1, 2))
	var text strings.Builder
	for text.Len() < 1<<20 {
		text.WriteString(strings.Repeat("x", r.IntN(58)) + []string{`\n`, `\"`, letter}[r.IntN(3)])
	}
	return text.String()
}

func benchmark(b *testing.B, run func(b *testing.B, text []byte)) {
	for _, c := range benchmarkTexts {
		b.Run(c.name, func(b *testing.B) {
			text := []byte(`{"recipient_email":"a@example.com","subject":"hello","body":"` + c.body + `"}`)
			b.ReportAllocs()
			b.SetBytes(int64(len(text)))
			run(b, text)
		})
	}
}

func BenchmarkParse(b *testing.B) {
	benchmark(b, func(b *testing.B, text []byte) {
		var tree Tree
		for b.Loop() {
			if _, err := tree.Parse(text, DefaultDepth); err != nil {
				b.Fatal(err)
			}
		}
	})
}

func BenchmarkCanonical(b *testing.B) {
	benchmark(b, func(b *testing.B, text []byte) {
		value, err := Parse(text)
		if err != nil {
			b.Fatal(err)
		}
		c, sum := NewCanonical(xxhash.New()), make([]byte, 0, 8)
		for b.Loop() {
			c.Value(value)
			c.Sum(sum)
		}
	})
}
