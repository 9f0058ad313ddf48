package jsontree

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"hash"
	"slices"
)

// Canonical feeds values to a hash so that key order, white space and escapes make
// no difference, and nothing else is ever confused. Numbers count as written,
// because readers differ on which are equal.
type Canonical struct {
	hash    hash.Hash
	out     *bufio.Writer
	members []member
}

// NewCanonical returns a Canonical that feeds h.
func NewCanonical(h hash.Hash) *Canonical { return &Canonical{hash: h, out: bufio.NewWriter(h)} }

type member struct {
	key   []byte
	value Value
}

// String adds a string.
func (c *Canonical) String(text string) {
	c.head(String, len(text))
	_, _ = c.out.WriteString(text)
}

// Value adds a value, less the members of a top-level object whose keys are in without.
func (c *Canonical) Value(v Value, without ...string) {
	switch kind := v.Kind(); kind {
	case Object:
		base := len(c.members)
		for key, value := range v.Members() {
			if !slices.ContainsFunc(without, func(name string) bool { return name == string(key) }) {
				c.members = append(c.members, member{key, value})
			}
		}
		members := c.members[base:]
		slices.SortFunc(members, func(a, b member) int { return bytes.Compare(a.key, b.key) })
		c.head(kind, len(members))
		for _, m := range members {
			c.bytes(String, m.key)
			c.Value(m.value)
		}
		clear(c.members[base:])
		c.members = c.members[:base]
	case Array:
		c.head(kind, v.Len())
		for element := range v.Elements() {
			c.Value(element)
		}
	case String:
		c.quoted(v.Raw())
	default:
		c.bytes(kind, v.Raw())
	}
}

// Sum appends the digest of all that was added to dst, and starts afresh.
func (c *Canonical) Sum(dst []byte) []byte {
	_ = c.out.Flush()
	dst = c.hash.Sum(dst)
	c.hash.Reset()
	return dst
}

func (c *Canonical) head(kind Kind, length int) {
	c.write(binary.AppendUvarint(append(c.out.AvailableBuffer(), byte(kind)), uint64(length)))
}

func (c *Canonical) bytes(kind Kind, content []byte) {
	c.head(kind, len(content))
	c.write(content)
}

// write cannot fail, since no hash does.
func (c *Canonical) write(content []byte) { _, _ = c.out.Write(content) }
