package jsontree

import (
	"strings"
	"testing"

	"github.com/cespare/xxhash/v2"
)

var benchmarkTexts = []struct{ name, body string }{
	{"500 bytes", strings.Repeat("x", 420)},
	{"1 MiB", strings.Repeat("x", 1<<20)},
	{"1 MiB of lines", strings.Repeat(strings.Repeat("x", 62)+`\n`, 1<<14)},
	{"1 MiB of escapes", strings.Repeat(`line\n\"\u00e9\"`, 1<<16)},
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
		c, sum := Canonical{Hash: xxhash.New()}, make([]byte, 0, 8)
		for b.Loop() {
			c.Value(value)
			c.Sum(sum)
		}
	})
}
