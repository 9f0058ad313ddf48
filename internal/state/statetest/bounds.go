package statetest

import (
	"maps"
	"strconv"
	"testing"
	"time"

	"github.com/firma-composio/caddy-firma/internal/state"
)

// fillers each take one new row of a table, named by the agent and a text.
var fillers = map[string]func(c *Client, agent, name string) error{
	"histories": func(c *Client, agent, name string) error {
		change := Watched(Read("a"))
		change.Subject.Session = name
		return c.try(agent, change)
	},
	"limits": func(c *Client, agent, name string) error {
		change := Limited(1, 5)
		change.Spend[0].Limit.Key = name
		return c.try(agent, change)
	},
	"writes": func(c *Client, agent, name string) error {
		return c.try(agent, Write(name))
	},
	"session_updates": func(c *Client, agent, name string) error {
		return c.try(agent, state.Change{Subject: state.Subject{ComposioSession: agent + name}, Rebinds: true})
	},
	"approvals":   askOneByte,
	state.Details: askOneByte,
}

func askOneByte(c *Client, agent, name string) error {
	request := Request(agent+name, name)
	request.Agent, request.Details = agent, []byte{1}
	_, _, err := c.Ask(c.Context(), request, 100)
	return err
}

func (c *Client) try(agent string, change state.Change) error {
	_, receipt, err := Admit(c.T, c.Store, as(agent, change))
	c.Equal(receipt.Conflict, state.NoConflict)
	c.Settle(receipt, state.Lost)
	return err
}

func testBounds(t *testing.T, deploy func(*testing.T, state.Bounds) Deployment) {
	for name, filler := range fillers {
		t.Run(name, func(t *testing.T) {
			bounds := maps.Clone(state.DefaultBounds)
			bounds[name] = state.Bound{PerAgent: 2, Total: 3}
			c := newClient(t, deploy(t, bounds))
			for round := range 2 {
				take := func(agent, name string) error { return filler(c, agent, name+strconv.Itoa(round)) }
				c.Must(take("greedy", "a"))
				c.Must(take("greedy", "b"))
				c.Is(take("greedy", "c"), state.ErrFull)
				c.Must(take("modest", "a"))
				c.Is(take("late", "a"), state.ErrFull)
				c.advance(state.SessionIdle + 2*time.Hour)
			}
		})
	}
	t.Run("sessions", func(t *testing.T) {
		bounds := maps.Clone(state.DefaultBounds)
		bounds["sessions"] = state.Bound{PerAgent: 2, Total: 3}
		c := newClient(t, deploy(t, bounds))
		learn := func(agent, id string, session *state.Session) {
			receipt := c.Expect(state.NoConflict, as(agent, state.Change{}))
			c.Must(c.Learn(c.Context(), state.SessionUpdate{Receipt: receipt, ID: id, Session: *session}))
			c.advance(2 * time.Hour)
		}
		view := func(id string) state.View { return c.other().Current(state.Subject{ComposioSession: id}) }
		expect := func(kept, dropped string) {
			c.Helper()
			c.Equal([]bool{view(kept).Session != nil, view(kept).Forgotten}, []bool{true, false})
			c.Equal([]bool{view(dropped).Session != nil, view(dropped).Forgotten}, []bool{false, true})
		}
		learn("modest", "m", Bound(""))
		learn("greedy", "a", Bound(""))
		learn("greedy", "b", Bound(""))
		c.Equal(view("made elsewhere").Forgotten, false)
		learn("greedy", "c", Bound(""))
		expect("m", "a")
		c.Equal(view("made elsewhere").Forgotten, false)
		learn("late", "l", Bound(""))
		c = c.crash()
		expect("l", "b")
		learn("late", "a", &state.Session{User: "u1"})
		c.Equal([]any{view("a").Session.User, view("a").Forgotten}, []any{"u1", true})
	})
	t.Run("resources", func(t *testing.T) {
		c, batch := newClient(t, deploy(t, state.DefaultBounds)), Watched(state.Change{Subject: Agent})
		for i := range state.MaxResources {
			batch.Dispatched = append(batch.Dispatched, state.Step{Resource: strconv.Itoa(i), Class: readClass})
		}
		c.Send(batch, state.Responded)
		c.Is(c.try(Agent.Agent, Watched(Limited(1, 1))), state.ErrFull)
		c.Equal(c.Current(Agent).History.Seen.Len(), state.MaxResources)
		batch.Dispatched, batch.Spend = batch.Dispatched[:1], Limited(1, 1).Spend
		c.Send(batch, state.Responded)
	})
}
