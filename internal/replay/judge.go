package replay

import (
	"strings"

	"github.com/firma-composio/caddy-firma/internal/action"
	"github.com/firma-composio/caddy-firma/internal/audit"
	"github.com/firma-composio/caddy-firma/internal/policy"
)

// maxRulings bounds the memory for logs in which few events are alike.
const maxRulings = 1 << 16

// judge asks the policy about events, once for all that are alike.
type judge struct {
	Options
	earlier map[string]*policy.Earlier
	// literals gives the policy's own words for the digests that they have.
	literals map[string]string
	rulings  map[likeness]*ruling
	asked    []byte
}

// ruling is the policy's word on an action, and the verdict that follows unless a limit is spent.
type ruling struct {
	policy.Ruling
	verdict verdict
}

// likeness is all that a ruling depends on, but the time.
type likeness struct {
	texts                  string
	user, account, session selector
	index, size            int
	approved               bool
}

type selector struct {
	value string
	veil  policy.Veil
}

func newJudge(options Options) judge {
	j := judge{Options: options, earlier: map[string]*policy.Earlier{}, literals: map[string]string{}, rulings: map[likeness]*ruling{}}
	for _, set := range append([]*policy.Set{options.Policy}, options.Earlier...) {
		if j.earlier[set.Digest()] == nil {
			j.earlier[set.Digest()] = options.Policy.Since(set)
		}
	}
	if options.Selectors != nil {
		for _, literal := range options.Policy.Selectors() {
			for _, kind := range []audit.SelectorKind{audit.User, audit.Account, audit.Session} {
				j.literals[options.Selectors.Digest(kind, literal)] = literal
			}
		}
	}
	return j
}

func (j *judge) unveil(e *audit.Event, written string) selector {
	if !strings.HasPrefix(written, audit.DigestPrefix) {
		return selector{value: written}
	}
	if literal, ok := j.literals[written]; ok {
		return selector{value: literal}
	}
	// Under another installation's key, no digest would match and each would pass for a stranger's.
	if _, isOurs := j.Signers[e.Key]; isOurs && j.Selectors != nil {
		return selector{veil: policy.Unlisted}
	}
	return selector{veil: policy.Hidden}
}

func (j *judge) rule(e *audit.Event) *ruling {
	j.asked = j.asked[:0]
	add := func(text string) { j.asked = append(append(j.asked, text...), 0xff) } // a byte that is never in UTF-8
	for _, text := range [...]string{e.Agent, string(e.Class), e.Resource, e.Reason, e.PolicyDigest} {
		add(text)
	}
	for _, class := range e.Also {
		add(string(class))
	}
	add("")
	for _, name := range e.Policies {
		add(name)
	}
	key := likeness{
		texts: string(j.asked), user: j.unveil(e, e.User), account: j.unveil(e, e.Account), session: j.unveil(e, e.Session),
		index: e.BatchIndex, size: e.BatchSize, approved: e.Approval != nil,
	}
	if known := j.rulings[key]; known != nil {
		return known
	}

	a := ActionOf(e)
	a.User, a.Account, a.Session = key.user.value, key.account.value, key.session.value
	judged := j.Policy.JudgeRecord(policy.Record{
		Request: policy.Request{Agent: e.Agent, Time: e.Time, Action: &a},
		User:    key.user.veil, Account: key.account.veil, Session: key.session.veil,
		Precedent: precedentOf(e, j.earlier[e.PolicyDigest]),
	})
	r := &ruling{judged, verdictOf(judged)}
	if len(j.rulings) == maxRulings {
		clear(j.rulings)
	}
	if !j.Policy.Reads().Time {
		j.rulings[key] = r
	}
	return r
}

func verdictOf(r policy.Ruling) verdict {
	v := verdict{outcome: Sent, rules: r.Rules, joined: strings.Join(r.Rules, "\n")}
	switch r.Prospect {
	case policy.Never:
		v.outcome, v.code = Refused, action.PolicyDenied
	case policy.Depends:
		v.outcome, v.needs = CannotTell, r.Needs
	case policy.NeedsApproval:
		v.outcome = Held
	}
	return v
}
