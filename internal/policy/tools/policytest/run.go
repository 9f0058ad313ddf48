package policytest

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/firma-composio/caddy-firma/internal/pipeline/action"
	"github.com/firma-composio/caddy-firma/internal/pipeline/learn"
	"github.com/firma-composio/caddy-firma/internal/policy/tools/simulate"
)

// Result is how one case went.
type Result struct {
	File string `json:"file"`
	// Line is that of the step that failed, or else of the case.
	Line   int    `json:"line"`
	Name   string `json:"name"`
	Passed bool   `json:"passed"`
	Want   string `json:"want,omitempty"`
	Got    string `json:"got,omitempty"`
}

// Run runs each case from a clean slate, in enforce mode. An error means that one could not be run.
func (f *File) Run(ctx context.Context, engine simulate.Engine) ([]Result, error) {
	engine.Monitor = false
	if f.Home != nil {
		home, err := learn.ParseHome(f.Home...)
		if err != nil {
			return nil, fmt.Errorf("%s: home: %w", f.Name, err)
		}
		engine.Rules.Home = home
	}
	var results []Result
	for _, c := range f.Cases {
		r := runner{engine, engine.Begin(time.Now()), Result{
			File: f.Name, Line: c.line, Name: cmp.Or(c.Name, c.Call, "unnamed"), Passed: true,
		}}
		if err := r.run(ctx, c, f.Who); err != nil {
			return nil, fmt.Errorf("%s:%d: %w", f.Name, r.result.Line, err)
		}
		results = append(results, r.result)
	}
	return results, nil
}

type runner struct {
	engine     simulate.Engine
	simulation *simulate.Simulation
	result     Result
}

// run stops at the first step that fails, since those after it count on its history.
func (r *runner) run(ctx context.Context, s step, outer who) error {
	s.Who = s.Who.within(outer)
	if !s.At.IsZero() {
		r.simulation.Now = s.At.Time
	}
	r.simulation.Now = r.simulation.Now.Add(time.Duration(s.After))
	if s.Steps == nil {
		err := r.send(ctx, s)
		if err != nil || !r.result.Passed {
			r.result.Line = s.line
		}
		return err
	}
	for _, inner := range s.Steps {
		if err := r.run(ctx, inner, s.Who); err != nil || !r.result.Passed {
			return err
		}
	}
	return nil
}

func (r *runner) send(ctx context.Context, s step) error {
	caller, err := r.engine.Caller(s.Who.Agent, s.Who.Session)
	if err != nil {
		return err
	}
	if caller, err = caller.Bind(s.Who.BoundUser, s.Who.Attributes); err != nil {
		return err
	}
	c := simulate.Call{
		What: s.Call, Arguments: s.Args, Text: s.Text, Result: s.Result,
		User: cmp.Or(s.Who.User, caller.User), Account: s.Who.Account, Session: s.Who.ComposioSession,
	}
	for _, child := range s.Batch {
		c.Batch = append(c.Batch, simulate.Call{
			What: child.Call, Arguments: child.Args, Text: child.Text, Result: child.Result, Account: child.Account,
		})
	}
	request, err := r.engine.Request(caller.Agent, c)
	if err != nil {
		return err
	}
	r.simulation.Approves = s.Approved
	for n := range *cmp.Or(s.Times, new(1)) {
		got, err := r.simulation.Send(ctx, caller, request)
		if err != nil {
			return err
		}
		if rules := rulesBehind(got); !meets(got, s.Expect) ||
			slices.ContainsFunc(s.Rule, func(rule string) bool { return !slices.Contains(rules, rule) }) {
			r.result.Passed = false
			r.result.Want = s.Expect + byRules(s.Rule)
			r.result.Got = r.describe(got, rules)
			if s.Times != nil {
				r.result.Got = fmt.Sprintf("on call %d of %d, %s", n+1, *s.Times, r.result.Got)
			}
			break
		}
	}
	return nil
}

// denials are what `deny` stands for. Any other refusal must be expected by its code,
// or a misspelt tool would pass for a working rule.
var denials = []action.Code{
	action.PolicyDenied, action.CapabilityDenied, action.AccountNotGranted, action.UserNotGranted, action.LimitExceeded,
}

func meets(got simulate.Result, expect string) bool {
	if got.Refusal != nil && string(got.Refusal.Code) == expect {
		return true
	}
	return string(got.Answer) == expect && (got.Answer != simulate.Deny || slices.Contains(denials, got.Refusal.Code))
}

// rulesBehind returns the rules that refused or held the request or, if none did, all that had a say.
func rulesBehind(got simulate.Result) (rules []string) {
	for _, a := range got.Actions {
		if (a.Refusal != nil) == (got.Refusal != nil) {
			rules = append(rules, a.Policies...)
		}
		if got.Refusal == nil {
			rules = append(rules, a.Limits...)
			for _, stepUp := range a.StepUps {
				rules = append(rules, stepUp.Rule)
			}
		}
	}
	return action.Union(rules)
}

func byRules(rules []string) string {
	if len(rules) == 0 {
		return ""
	}
	return " by " + strings.Join(rules, ", ")
}

func (r *runner) describe(got simulate.Result, rules []string) string {
	if got.Answer != simulate.Deny {
		return string(got.Answer) + byRules(rules)
	}
	return fmt.Sprintf("%s%s: %s", got.Refusal.Code, byRules(rules), cmp.Or(r.engine.Misspelling(got), got.Refusal.Why))
}
