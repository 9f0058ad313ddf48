package seal

import (
	"bytes"
	"iter"
	"time"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/firma-composio/caddy-firma/internal/audit/keys"
)

// Span is a whole batch that verifies, or else a single line.
type Span struct {
	Text  []byte
	Lines int
	// Err says why the line does not verify. The fields below then mean nothing.
	Err error

	// First is the seq of the first line.
	First uint64
	// Batch is what the signature says.
	Batch Checkpoint
	// Opens tells that the span begins its batch, and so has Prev and Signed.
	Opens  bool
	Prev   tlog.Hash
	Signed time.Time
}

// Last is the seq of the last line.
func (s *Span) Last() uint64 { return s.First + uint64(s.Lines) - 1 }

// Closes reports whether the span ends its batch.
func (s *Span) Closes() bool { return s.Last() == s.Batch.Seq }

// Whole reports whether the span is a whole batch that verifies.
func (s *Span) Whole() bool { return s.Err == nil && s.Opens && s.Closes() }

// Check verifies text at one signature a batch, and line by line where a batch is
// not whole. How the spans follow each other is for the caller to judge.
func Check(text []byte, trusted keys.Set) iter.Seq[Span] {
	return func(yield func(Span) bool) {
		var c checker
		for rest := text; len(rest) > 0; {
			span := Span{Text: firstLine(rest), Lines: 1}
			if span.Err = span.read(trusted); span.Err == nil && span.Opens {
				c.extend(&span, rest)
			}
			if !yield(span) {
				return
			}
			rest = rest[len(span.Text):]
		}
	}
}

func firstLine(text []byte) []byte {
	if end := bytes.IndexByte(text, '\n'); end >= 0 {
		return text[:end+1]
	}
	return text
}

func (s *Span) read(trusted keys.Set) error {
	l, err := parse(s.Text)
	if err != nil {
		return err
	}
	proof, err := l.decodeProof()
	if err != nil {
		return err
	}
	index, count := int(proof[0]), int(proof[1])+1
	root, ok := climb(tlog.RecordHash(l.leaf), index, count, proof[pathOffset:])
	if !ok {
		return errChanged
	}
	s.First, s.Opens = l.seq, index == 0
	s.Batch = Checkpoint{
		Head:  Head{Chain: string(l.chain), Seq: l.seq + uint64(count-1-index), Root: root},
		Count: count, Key: string(l.key), Signature: proof[2:pathOffset],
	}
	if err := s.Batch.verify(trusted); err != nil || !s.Opens {
		return err
	}
	if s.Prev, err = tlog.ParseHash(string(l.prev)); err != nil || s.Signed.UnmarshalText(l.signed) != nil {
		return errShape
	}
	return nil
}

type checker struct {
	tree   tree
	proofs [][]byte
	want   []byte
}

// extend grows a verified first line to its batch, if the lines of text give the
// signed root and each carries exactly the proof that the writer would give it.
func (c *checker) extend(span *Span, text []byte) {
	c.tree.reset()
	c.proofs = c.proofs[:0]
	size := 0
	for i := range span.Batch.Count {
		next := firstLine(text[size:])
		l, err := parse(next)
		if err != nil || l.seq != span.First+uint64(i) {
			return
		}
		c.tree.add(l.leaf)
		c.proofs = append(c.proofs, l.proof)
		size += len(next)
	}
	if c.tree.build() != span.Batch.Root {
		return
	}
	for i, proof := range c.proofs {
		if c.want = c.tree.appendProof(c.want[:0], i, span.Batch.Signature); !bytes.Equal(c.want, proof) {
			return
		}
	}
	span.Text, span.Lines = text[:size], span.Batch.Count
}
