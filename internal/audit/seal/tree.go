package seal

import (
	"encoding/base64"

	"golang.org/x/mod/sumdb/tlog"
)

// tree is a batch's RFC 6962 Merkle tree, level after level from the leaves up.
// Building it once gives every path, where tlog would hash again for each.
type tree struct {
	nodes  []tlog.Hash
	leaves int
}

func (t *tree) reset() { t.nodes, t.leaves = t.nodes[:0], 0 }

func (t *tree) add(leaf []byte) {
	t.nodes = append(t.nodes, tlog.RecordHash(leaf))
	t.leaves++
}

// build adds the upper levels and returns the root. An odd node moves up unchanged.
func (t *tree) build() tlog.Hash {
	for start, width := 0, t.leaves; width > 1; start, width = start+width, (width+1)/2 {
		for i := start; i+1 < start+width; i += 2 {
			t.nodes = append(t.nodes, tlog.NodeHash(t.nodes[i], t.nodes[i+1]))
		}
		if width%2 == 1 {
			t.nodes = append(t.nodes, t.nodes[start+width-1])
		}
	}
	return t.nodes[len(t.nodes)-1]
}

func (t *tree) appendProof(dst []byte, index int, signature []byte) []byte {
	raw := append(make([]byte, 0, maxProof), byte(index), byte(t.leaves-1))
	raw = append(raw, signature...)
	for start, width := 0, t.leaves; width > 1; start, width, index = start+width, (width+1)/2, index/2 {
		if index^1 < width {
			raw = append(raw, t.nodes[start+(index^1)][:]...)
		}
	}
	return base64.StdEncoding.AppendEncode(dst, raw)
}

// climb returns the root that a path leads to, if the path has the right length.
func climb(node tlog.Hash, index, width int, path []byte) (root tlog.Hash, ok bool) {
	for ; width > 1; width, index = (width+1)/2, index/2 {
		switch {
		case index^1 >= width:
			continue
		case len(path) < tlog.HashSize:
			return node, false
		case index%2 == 0:
			node = tlog.NodeHash(node, tlog.Hash(path))
		default:
			node = tlog.NodeHash(tlog.Hash(path), node)
		}
		path = path[tlog.HashSize:]
	}
	return node, len(path) == 0
}
