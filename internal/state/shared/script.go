package shared

import (
	"context"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/redis/go-redis/v9"

	"github.com/firma-composio/caddy-firma/internal/state"
)

//go:embed lua/*.lua
var luaFiles embed.FS

// scriptTables lists the script's own tables under the name of their bound. The first of each shows its usage.
var scriptTables = map[string][]string{
	"histories": {"histories"}, "limits": {"limits"}, "writes": {"writes", "holds", "unsent"},
	"sessions": {"sessions"}, "session_updates": {"rebinds"},
	"approvals": {"approvals", "ids", "pending"}, state.Details: {"details"},
}

// newScript joins the script's files, after the constants that they share with this package.
func newScript(b state.Bounds) *redis.Script {
	var source strings.Builder
	// In order, so that every replica has the same script.
	define := func(format string, constants map[string]int64) {
		for _, name := range slices.Sorted(maps.Keys(constants)) {
			fmt.Fprintf(&source, format, name, constants[name])
		}
	}
	define("local %s = %d\n", map[string]int64{
		"maxResources": state.MaxResources, "evictionSample": state.EvictionSample,
		"duplicateWindow": micros(state.DuplicateWindow), "updateWindow": micros(state.UpdateWindow),
		"sessionIdle": micros(state.SessionIdle),
		"lease":       micros(lease), "grace": micros(grace),
	})
	source.WriteString("local deliveries, conflicts, bounds = {}, {}, {}\n")
	define("deliveries.%s = %d\n", map[string]int64{
		"lost": int64(state.Lost), "notRun": int64(state.NotRun), "notSent": int64(state.NotSent),
	})
	define("conflicts.%s = %d\n", map[string]int64{
		"tokenRevoked": int64(state.TokenRevoked), "stale": int64(state.Stale),
		"writeLost": int64(state.WriteLost), "writeInFlight": int64(state.WriteInFlight),
		"limitReached": int64(state.LimitReached), "notApproved": int64(state.NotApproved),
	})
	for _, name := range slices.Sorted(maps.Keys(scriptTables)) {
		for _, table := range scriptTables[name] {
			fmt.Fprintf(&source, "bounds.%s = {%d, %d}\n", table, b[name].PerAgent, b[name].Total)
		}
	}
	names, _ := fs.Glob(luaFiles, "lua/*.lua") // compiled in: neither this nor reading can fail
	for _, name := range names {
		text, _ := luaFiles.ReadFile(name)
		source.Write(text)
	}
	return redis.NewScript(source.String())
}

// micros gives a span as the script counts it.
func micros(span time.Duration) int64 { return span.Microseconds() }

// request is what the script is called with.
type request struct {
	Op   string `json:"op"`
	Args any    `json:"args,omitzero"`
	// Seen is the latest tick that this replica has been told of.
	Seen   int64        `json:"seen"`
	Skew   int64        `json:"skew,omitzero"`
	Settle []settlement `json:"settle,omitempty"`

	details []byte
}

// reply is what the script returns. Numbers too long for Lua's JSON come as text.
type reply struct {
	Tick int64 `json:"tick,string"`
	// Lost says that the server has lost data, and this replica has yet to restore what it knows.
	// Quiet says that the server refuses for now, so that all replicas have time to do so.
	Lost  bool   `json:"lost"`
	Quiet bool   `json:"quiet"`
	Full  string `json:"full"`

	Conflict state.Conflict `json:"conflict"`
	Exceeded int            `json:"exceeded"`
	Wait     int64          `json:"wait,string"`
	Closed   bool           `json:"closed"`
	Parent   string         `json:"parent"`
	History  *shownHistory  `json:"history"`
	Session  *shownSession  `json:"session"`

	Approvals []shownApproval `json:"approvals"`
	IsNew     bool            `json:"isNew"`

	ID      string   `json:"id"`
	Records []record `json:"records"`
	// Blocks is the tick of the latest change to state.Blocks.
	Blocks int64 `json:"blocks,string"`
}

// errRecovering means that the server has restarted or lost data, and that the replicas are still checking it.
var errRecovering = errors.New("the state server has restarted or lost data, and is being checked")

// run calls the script once. It never retries: a request whose reply was lost may have taken effect.
func (s *Store) run(ctx context.Context, via redis.Scripter, q request) (*reply, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	q.Seen, q.Skew = s.seen.Load(), s.skew.Load()
	encoded, err := json.Marshal(&q)
	if err != nil {
		return nil, err
	}
	text, err := s.script.Load().Run(ctx, via, s.keys, encoded, q.details).Text()
	if err != nil {
		return nil, s.explain(err)
	}
	r := new(reply)
	if err := json.Unmarshal([]byte(text), r); err != nil {
		return nil, s.explain(err)
	}
	return r, nil
}

// exchange runs a request, and turns what the script refused into an error.
func (s *Store) exchange(ctx context.Context, q request) (*reply, error) {
	if q.Settle == nil {
		q.Settle = s.holds.urgent(state.Digest{})
	}
	r, err := s.run(ctx, s.client, q)
	if err != nil {
		return nil, err
	}
	if r.Lost {
		return nil, errRecovering
	}
	s.see(r.Tick)
	if r.ID != "" {
		s.id.Store(&r.ID)
	}
	switch {
	case r.Quiet:
		return nil, errRecovering
	case r.Full == "pending":
		return nil, state.ErrTooManyPending
	case r.Full != "":
		return nil, state.Full(r.Full)
	}
	return r, nil
}

func (s *Store) call(ctx context.Context, op string, args any) (*reply, error) {
	return s.exchange(ctx, request{Op: op, Args: args})
}
