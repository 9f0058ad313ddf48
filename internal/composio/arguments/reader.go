package arguments

import (
	"bytes"

	"github.com/firma-composio/caddy-firma/internal/jsontree"
	"github.com/firma-composio/caddy-firma/internal/pipeline/action"
)

// Reading a call may take only so much work for each of its bytes. What is left unread then counts as
// the worst case. A unit is about a nanosecond, and ordinary arguments use a small part of their budget.
const (
	baseBudget    = 32_000
	budgetPerByte = 24

	stepCost   = 12   // a member or an element
	nodeCost   = 48   // a key or value of JSON inside a string
	copyCost   = 48   // the copy of a string that has escapes
	nameCost   = 160  // a recipient or a channel, which is copied and sorted
	parserCost = 600  // starting a parser
	idnaCost   = 3000 // an international domain

	plainByteCost  = 2   // a byte of ASCII
	wideByteCost   = 14  // a byte that has to be decoded
	parsedByteCost = 40  // a byte for the parsers of addresses and links
	idnaByteCost   = 300 // a byte of an international domain
)

// maxKeys bounds the top-level arguments. No tool takes as many.
const maxKeys = 256

// reader reads the arguments of one call.
type reader struct {
	root jsontree.Value
	// opaque means that the arguments could be anything at all.
	opaque bool
	budget int
	// opened keeps the JSON found in strings, since every rule walks the arguments anew.
	opened map[jsontree.Value]jsontree.Value
}

func newReader(arguments action.Arguments) reader {
	root := arguments.JSON
	return reader{
		root:   root,
		opaque: arguments.Unreadable || (root.IsSet() && root.Kind() != jsontree.Object) || root.Len() > maxKeys,
		budget: baseBudget + budgetPerByte*len(root.Raw()),
	}
}

// spend reports whether there is budget for some more work. Once there is not, there never is again.
func (r *reader) spend(cost int) bool {
	r.budget -= cost
	return r.budget >= 0
}

// textCost is the cost of one pass over text, character by character.
func textCost[T string | []byte](text T) int {
	if jsontree.IsASCII(text) {
		return plainByteCost * len(text)
	}
	return wideByteCost * len(text)
}

// keyCost is the cost of reading a key, given as it was written, with its escapes and punctuation.
func keyCost(written []byte) int {
	if jsontree.IsASCII(written) && bytes.IndexByte(written, '\\') < 0 {
		return stepCost + plainByteCost*len(written)
	}
	return nameCost + wideByteCost*len(written)
}

// maxEncodings is how many layers of JSON inside a string are opened.
const maxEncodings = 3

// open reads a string. It returns the JSON that the string holds, or else its text.
func (r *reader) open(v jsontree.Value, layers int) (inner jsontree.Value, text []byte, ok bool) {
	if inner, found := r.opened[v]; found {
		return inner, nil, r.spend(4 * stepCost)
	}
	if !r.spend(plainByteCost * len(v.Raw())) {
		return inner, nil, false
	}
	text = v.Bytes()
	if hadEscapes := len(text) < len(v.Raw())-len(`""`); hadEscapes && !r.spend(copyCost) {
		return inner, nil, false
	}
	trimmed := bytes.TrimSpace(text)
	if len(trimmed) == 0 || !isOpening(trimmed[0]) {
		return inner, text, true
	}
	if layers == maxEncodings || !r.spend(parserCost+2*plainByteCost*len(trimmed)) {
		return inner, nil, false
	}
	tree := new(jsontree.Tree)
	inner, err := tree.Parse(trimmed, jsontree.DefaultDepth)
	if !r.spend(nodeCost * tree.Nodes()) {
		return jsontree.Value{}, nil, false
	}
	if err != nil {
		return inner, text, true
	}
	if r.opened == nil {
		r.opened = map[jsontree.Value]jsontree.Value{}
	}
	r.opened[v] = inner
	return inner, nil, true
}

func isOpening(b byte) bool { return b == '[' || b == '{' || b == '"' }
