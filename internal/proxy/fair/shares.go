// Package fair divides what is scarce among agents, by one rule: an agent may hold
// up to three times as much as it leaves free.
//
// So one agent alone can take three quarters, agents that all want more end up with
// equal parts, and there is always room left for one that holds little.
package fair

const heldPerFree = 3

// Most returns the most that one agent can hold of a total.
func Most(total int64) int64 { return total * heldPerFree / (heldPerFree + 1) }

// Shares counts what each agent holds. The zero value holds nothing. It is not safe for concurrent use.
type Shares struct {
	// Total may be changed at any time. What is held already stays held.
	Total int64

	used int64
	held map[string]int64
}

// Take reports whether the agent may have n more, and if so counts it.
// An agent that holds nothing may have whatever is free, so that the last of a small total can be used.
func (s *Shares) Take(agent string, n int64) bool {
	held, free := s.held[agent], s.Total-s.used-n
	if free < 0 || held > 0 && held+n > heldPerFree*free {
		return false
	}
	if s.held == nil {
		s.held = map[string]int64{}
	}
	s.held[agent] += n
	s.used += n
	return true
}

// IsLight reports whether the agent holds less than a quarter of the average.
func (s *Shares) IsLight(agent string) bool { return 4*s.held[agent]*int64(len(s.held)) < s.used }

// Give returns what Take counted.
func (s *Shares) Give(agent string, n int64) {
	s.used -= n
	if s.held[agent] -= n; s.held[agent] == 0 {
		delete(s.held, agent)
	}
}

// Usage is how full something bounded is.
type Usage struct {
	// Name is that of the option which sets the bound.
	Name string `json:"name"`
	Used int64  `json:"used"`
	// Bound is zero if there is none.
	Bound int64 `json:"bound"`
	// Agent is the one that holds most. Without a bound none is named, since a holder may then stand for an end user.
	Agent      string `json:"agent,omitempty"`
	AgentUsed  int64  `json:"agent_used"`
	AgentBound int64  `json:"agent_bound"`
}

// Add counts what one agent holds.
func (u *Usage) Add(agent string, held int64) {
	if u.Used += held; u.Bound > 0 && held > u.AgentUsed {
		u.Agent, u.AgentUsed = agent, held
	}
}

// Usage reports on the shares under a name. The agent's bound is what the others leave it now.
func (s *Shares) Usage(name string) Usage {
	usage := Usage{Name: name, Bound: s.Total}
	for agent, held := range s.held {
		usage.Add(agent, held)
	}
	usage.AgentBound = Most(max(s.Total-usage.Used+usage.AgentUsed, 0))
	return usage
}
