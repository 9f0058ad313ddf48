package learn

import (
	"bytes"
	"context"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/firma-composio/caddy-firma/catalogs"
	"github.com/firma-composio/caddy-firma/internal/composio"
	"github.com/firma-composio/caddy-firma/internal/composio/arguments"
	"github.com/firma-composio/caddy-firma/internal/jsontree"
	"github.com/firma-composio/caddy-firma/internal/mcp"
	"github.com/firma-composio/caddy-firma/internal/pipeline/action"
	"github.com/firma-composio/caddy-firma/internal/pipeline/exchange"
)

// learnTimeout bounds how long a result waits for the store.
const learnTimeout = 3 * time.Second

// Reader learns from the response to one request. It holds nothing of the request's body, which a stream outlives.
type Reader struct {
	memory *Memory
	agent  string
	// rpcID is nil on REST.
	rpcID   []byte
	lessons []lesson
	// reads says that the response is something that the agent reads, as user.
	reads bool
	user  scope
}

// lesson is a catalog's lesson, with what it needs to know of the step.
type lesson struct {
	*arguments.Lesson
	index                   int
	wrapped                 bool
	slug, name, account, in string
	user                    scope
	// written is what the step itself put into the draft or event that it makes.
	written contents
}

// Reads reports whether the response to a request can teach anything.
func (m *Memory) Reads(x *exchange.Exchange) bool {
	return m != nil && x.Call.Via >= action.ViaDirect && slices.ContainsFunc(x.Call.Steps, func(step action.Step) bool {
		tool, ok := step.Tool.(*catalogs.Tool)
		return ok && (isReading(step.Class) || len(tool.Lessons()) > 0)
	})
}

func isReading(class action.Class) bool { return class.IsRead() || class == action.WebFetch }

// Reader returns the reader of a request's response.
func (m *Memory) Reader(x *exchange.Exchange) *Reader {
	r := &Reader{memory: m, agent: x.Caller.Agent}
	if x.Call.Via >= action.ViaMCP {
		r.rpcID = append([]byte{}, x.Call.RPCID...)
	}
	for i := range x.Call.Steps {
		step := &x.Call.Steps[i]
		tool, ok := step.Tool.(*catalogs.Tool)
		if !ok {
			continue
		}
		r.user, r.reads = m.userOf(x, step), r.reads || isReading(step.Class)
		for j := range tool.Lessons() {
			l := lesson{
				Lesson: &tool.Lessons()[j], index: i, wrapped: step.Wrapped, slug: step.Slug, name: step.User,
				account: step.Account, user: r.user,
				written: contents{step.Reach().Recipients, step.Findings, step.LinkHosts},
			}
			if l.in, ok = arguments.Container(step.Arguments, l.In); ok && l.AppliesTo(step.Arguments) {
				r.lessons = append(r.lessons, l)
			}
		}
	}
	return r
}

var trees = sync.Pool{New: func() any { return new(jsontree.Tree) }}

// Read learns from one message of the response. What it cannot read teaches nothing.
func (r *Reader) Read(ctx context.Context, message []byte) {
	tree := trees.Get().(*jsontree.Tree)
	defer trees.Put(tree)
	defer tree.Reset()
	if r.rpcID != nil {
		message = mcp.ResultText(r.rpcID, composio.ParseResponse(tree, message))
	}
	mayTeach := slices.ContainsFunc(r.lessons, func(l lesson) bool { return l.MayBeIn(message) })
	mayMention := r.reads && bytes.IndexByte(message, '@') >= 0
	if !mayTeach && !mayMention {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, learnTimeout)
	defer cancel()
	if mayTeach {
		r.learn(ctx, composio.ParseResponse(tree, message))
	}
	if mayMention {
		r.memory.noteMentions(ctx, r.agent, r.user, message)
	}
}

func (r *Reader) learn(ctx context.Context, result jsontree.Value) {
	learned := harvest{home: r.memory.Home}
	for _, l := range r.lessons {
		data := composio.ResultData(result)
		if l.wrapped {
			data = composio.ChildData(result, l.index, l.slug)
		}
		isUser := func(owner string) bool {
			// The user's address is known only if it is their id in Composio.
			return strings.EqualFold(owner, l.name) || !isAddress(l.name) && learned.home.Has(owner)
		}
		for _, item := range l.Read(data, isUser) {
			learned.add(&l, item)
		}
	}
	r.memory.putNew(ctx, marks, r.agent, learned.marks)
	r.memory.putNew(ctx, facts, r.agent, learned.facts)
}

// maxFacts bounds what one response teaches.
const maxFacts = 5000

// harvest is what one response teaches.
type harvest struct {
	home         Home
	facts, marks []entry
}

func (h *harvest) add(l *lesson, item arguments.Item) {
	switch {
	case l.As == arguments.FactVouched:
		for _, person := range item.People {
			// As a recipient, *@host stands for a whole host, for which no one mailbox vouches.
			if isAddress(person) && !strings.HasPrefix(person, "*@") && !h.home.Has(person) {
				h.addFact(vouchedKey(l.user, person), "", factLife)
			}
		}
	case item.ID == "":
	case l.As == arguments.FactDraft, l.As == arguments.FactEvent:
		known := contents{people: item.People}
		if len(l.People) == 0 {
			known = l.written
		}
		if l.As == arguments.FactDraft && len(known.people) == 0 { // the service may fill them in from a thread
			known.people = []string{action.Unknown}
		}
		h.addFact(storedKey(l.user, l.account, l.As, l.in, item.ID), known.encode(), storedLife)
	default:
		h.addChat(l, item)
	}
}

func (h *harvest) addChat(l *lesson, item arguments.Item) {
	id, name := chatName(item.ID), chatName(item.Name)
	switch {
	case item.Outside:
		h.marks = append(h.marks, entry{key: sharedKey(l.user, id), life: factLife})
		if name != "" {
			h.marks = append(h.marks, entry{key: sharedKey(l.user, name), life: factLife})
		}
	case l.As == arguments.FactMember && !isAddress(id) && id != action.Unknown:
		h.addFact(vouchedKey(l.user, id), "", factLife)
	}
	// A name that looks like an id could make a call to that id pass for a call to this channel.
	if l.As == arguments.FactChannel && name != "" && name != action.Unknown && !looksLikeID.MatchString(name) {
		h.addFact(spellingKey(l.user, l.account, id), name, storedLife)
		h.addFact(spellingKey(l.user, l.account, name), id, storedLife)
	}
}

var looksLikeID = regexp.MustCompile(`^[cdguw][0-9][a-z0-9]*$`)

func (h *harvest) addFact(key, value string, life time.Duration) {
	if len(h.facts) < maxFacts {
		h.facts = append(h.facts, entry{key, value, life})
	}
}
