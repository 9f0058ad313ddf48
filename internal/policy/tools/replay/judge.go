package replay

import (
	"strings"

	"github.com/firma-composio/caddy-firma/internal/audit"
	"github.com/firma-composio/caddy-firma/internal/pipeline/action"
	"github.com/firma-composio/caddy-firma/internal/policy"
	"github.com/firma-composio/caddy-firma/internal/policy/analysis"
)

// maxForecasts bounds the memory for logs in which few events are alike.
const maxForecasts = 1 << 16

// judge asks the policy about events, once for all that are alike.
type judge struct {
	Options
	analyzer *analysis.Analyzer
	earlier  map[string]*analysis.Earlier
	// literals gives the policy's own words for the digests that they have.
	literals  map[string]string
	forecasts map[question]*analysis.Forecast
}

// question is all that a forecast depends on, but the time.
type question struct {
	agent, resource, reason, policyDigest string
	classes, rules                        string
	user, account, session                string
	hidden, unlisted                      policy.Origin
	index, size                           int
	approved                              bool
}

func newJudge(options Options) judge {
	j := judge{
		Options: options, analyzer: analysis.New(options.Policy), earlier: map[string]*analysis.Earlier{},
		literals: map[string]string{}, forecasts: map[question]*analysis.Forecast{},
	}
	for _, set := range append([]*policy.Set{options.Policy}, options.Earlier...) {
		if j.earlier[set.Digest()] == nil {
			j.earlier[set.Digest()] = j.analyzer.Since(set)
		}
	}
	if options.Selectors != nil {
		for _, literal := range analysis.Selectors(options.Policy) {
			for _, kind := range []audit.SelectorKind{audit.User, audit.Account, audit.Session} {
				j.literals[options.Selectors.Digest(kind, literal)] = literal
			}
		}
	}
	return j
}

func (j *judge) question(e *audit.Event) question {
	q := question{
		agent: e.Agent, resource: e.Resource, reason: e.Reason, policyDigest: e.PolicyDigest, classes: string(e.Class),
		rules: strings.Join(e.Policies, "\n"), index: e.BatchIndex, size: e.BatchSize, approved: e.Approval != nil,
	}
	for _, class := range e.Also {
		q.classes += " " + string(class)
	}
	reveal := func(origin policy.Origin, written string) string {
		if !strings.HasPrefix(written, audit.DigestPrefix) {
			return written
		}
		literal, listed := j.literals[written]
		if !listed {
			q.hidden |= origin
		}
		return literal
	}
	q.user, q.account = reveal(policy.FromUser, e.User), reveal(policy.FromAccount, e.Account)
	q.session = reveal(policy.FromSessionID, e.Session)
	// Under another installation's key, no digest would match and each would pass for a stranger's.
	if _, isOurs := j.Signers[e.Key]; isOurs && j.Selectors != nil {
		q.unlisted = q.hidden
	}
	return q
}

func (j *judge) forecast(e *audit.Event) *analysis.Forecast {
	q := j.question(e)
	if known := j.forecasts[q]; known != nil {
		return known
	}
	a := ActionOf(e)
	a.User, a.Account = q.user, q.account
	a.Session = q.session
	f := j.analyzer.ForecastRecord(analysis.Record{
		Request: policy.Request{Agent: e.Agent, Time: e.Time, Action: &a},
		Hidden:  q.hidden, Unlisted: q.unlisted, Logged: loggedDecision(e, j.earlier[e.PolicyDigest]),
	})
	if len(j.forecasts) == maxForecasts {
		clear(j.forecasts)
	}
	if !j.Policy.Reads().Has(policy.FromClock) {
		j.forecasts[q] = &f
	}
	return &f
}

// resultOf returns what follows from a forecast, unless a limit is spent.
func resultOf(f *analysis.Forecast) result {
	switch f.Decision {
	case analysis.Never:
		return result{outcome: Refused, code: action.PolicyDenied, rules: f.Rules}
	case analysis.Depends:
		return result{outcome: CannotTell, rules: f.Rules, needs: f.Needs}
	case analysis.NeedsApproval:
		return result{outcome: Held, rules: f.Rules}
	default:
		return result{outcome: Sent, rules: f.Rules}
	}
}
