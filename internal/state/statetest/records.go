package statetest

import (
	"time"

	"github.com/firma-composio/caddy-firma/internal/state"
	"github.com/firma-composio/caddy-firma/internal/testutil"
)

// Notes is a table of records.
var Notes = state.Table{Name: "notes", Bound: state.Bound{PerAgent: 2, Total: 3}, Durable: true}

// Note is a record that lasts an hour.
func Note(owner, key string) state.Record {
	return state.Record{Key: key, Owner: owner, Value: []byte("\xff" + key), Expires: time.Now().Add(time.Hour)}
}

// Values returns the values of the records that were found.
func (c *Client) Values(found []state.Record, err error) (values string) {
	c.Helper()
	c.Must(err)
	for _, record := range found {
		values += string(record.Value)
	}
	return values
}

var recordCases = map[string]func(*Client){
	"records are put, found, deleted and expire": func(c *Client) {
		ctx := c.Context()
		c.Must(c.Put(ctx, Notes, Note("ann", "a")))
		c.Must(c.Put(ctx, Notes, Note("ann", "b")))
		c.Equal(c.Values(c.other().Get(ctx, Notes, "b", "c", "a")), "\xffb\xffa")
		c.Equal(c.Values(c.Get(ctx, state.Blocks, "a")), "")
		c.Must(c.other().Delete(ctx, Notes, "c", "a"))
		c = c.crash()
		c.Equal(c.Values(c.List(ctx, Notes)), "\xffb")
		c.advance(time.Hour)
		c.Equal(c.Values(c.List(ctx, Notes)), "")
	},
	"a table's bound follows its description": func(c *Client) {
		ctx, table := c.Context(), state.Table{Name: "resized", Bound: state.Bound{PerAgent: 1, Total: 10}}
		c.Must(c.Put(ctx, table, Note("ann", "a")))
		c.Is(c.Put(ctx, table, Note("ann", "b")), state.ErrFull)
		table.Bound.PerAgent = 2
		c.Must(c.Put(ctx, table, Note("ann", "b")))
		c.Is(c.Put(ctx, table, Note("ann", "c")), state.ErrFull)
	},
	"a table of records is bounded": func(c *Client) {
		ctx := c.Context()
		for _, key := range []string{"a", "b", "b"} {
			c.Must(c.Put(ctx, Notes, Note("ann", key)))
		}
		c.Is(c.Put(ctx, Notes, Note("ann", "c")), state.ErrFull)
		c.Must(c.Put(ctx, Notes, Note("bob", "c")))
		c.Is(c.Put(ctx, Notes, Note("ann", "c")), state.ErrFull)
		c.Is(c.Put(ctx, Notes, Note("bob", "d")), state.ErrFull)
		c.advance(time.Hour)
		c.Must(c.Put(ctx, Notes, Note("ann", "d")))
		c.Is(c.Put(ctx, Notes, state.Record{Key: "d", Value: make([]byte, state.MaxValue+1)}), state.ErrFull)
	},
	"every replica has a copy of the blocks": func(c *Client) {
		other := c.other()
		await := func(want string) {
			testutil.Await(c.T, "the copy to follow", func() bool {
				record, _ := other.Blocked("a")
				return string(record.Value) == want
			})
		}
		block := Note("operator", "a")
		for _, value := range []string{"first", "second"} {
			block.Value = []byte(value)
			c.Must(c.Put(c.Context(), state.Blocks, block))
			await(value)
		}
		c.Must(c.Delete(c.Context(), state.Blocks, "a"))
		await("")
	},
	"a revocation comes first": func(c *Client) {
		change := Limited(2, 1)
		change.TokenID = "t1"
		c.Must(state.Revoke(c.Context(), c, "t1", time.Now().Add(time.Hour)))
		c.other().Expect(state.TokenRevoked, change)
		c.Equal(c.IsRevoked("t2"), false)
	},
	"a revocation outlasts a clock that jumps ahead": func(c *Client) {
		const jump = 10 * 365 * 24 * time.Hour
		c.Must(state.Revoke(c.Context(), c, "t1", time.Now().Add(time.Hour)))
		c.advance(jump)
		c = c.crash()
		c.advance(-jump)
		c.Equal(c.IsRevoked("t1"), true)
	},
}
