package jsontree

import (
	"bytes"
	"encoding/binary"
	"hash"
	"slices"
)

// Canonical feeds values to a hash so that key order, white space and escapes make
// no difference, and nothing else is ever confused. Numbers count as written,
// because readers differ on which are equal.
type Canonical struct {
	Hash hash.Hash

	pending []byte
	members []member
}

type member struct {
	key   []byte
	value Value
}

// String adds a string.
func (c *Canonical) String(text string) {
	c.head(String, len(text))
	for len(text) > flushSize {
		c.pending, text = append(c.pending, text[:flushSize]...), text[flushSize:]
		c.flush()
	}
	c.pending = append(c.pending, text...)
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
	c.flush()
	dst = c.Hash.Sum(dst)
	c.Hash.Reset()
	return dst
}

const flushSize = 4 << 10

func (c *Canonical) head(kind Kind, length int) {
	if len(c.pending) > flushSize {
		c.flush()
	}
	c.pending = binary.AppendUvarint(append(c.pending, byte(kind)), uint64(length))
}

func (c *Canonical) bytes(kind Kind, content []byte) {
	c.head(kind, len(content))
	c.write(content)
}

func (c *Canonical) write(content []byte) {
	if len(c.pending)+len(content) <= flushSize {
		c.pending = append(c.pending, content...)
		return
	}
	c.flush()
	c.Hash.Write(content)
}

func (c *Canonical) flush() {
	c.Hash.Write(c.pending)
	c.pending = c.pending[:0]
}
