package shared

import (
	"context"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/firma-composio/caddy-firma/internal/state"
	"github.com/firma-composio/caddy-firma/internal/state/redistest"
	"github.com/firma-composio/caddy-firma/internal/state/statetest"
)

func openWith(t testing.TB, options Options, bounds state.Bounds) *Store {
	t.Helper()
	s, err := Open(options)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { s.Close() })
	s.SetBounds(bounds)
	return s
}

func replica(t *testing.T, server *redistest.Server) *statetest.Client {
	return statetest.Use(t, openWith(t, Options{URL: server.URL}, state.DefaultBounds))
}

func TestSuite(t *testing.T) {
	t.Parallel()
	args := []string{"--appendfsync", "no", "--user", "default", "off", "--user", "firma", "on", ">p@ss word"}
	server := redistest.Start(t, redistest.Options{TLS: true, Args: append(args, manualsACL(t)...)})
	url := "rediss://firma@" + server.Addr + "/1"
	statetest.Run(t, func(t *testing.T, bounds state.Bounds) statetest.Deployment {
		options := Options{URL: url, Password: "p@ss word", CA: server.CA, Prefix: defaultPrefix + t.Name()}
		replicas := []*Store{openWith(t, options, bounds), openWith(t, options, bounds)}
		return statetest.Deployment{
			A: replicas[0], B: replicas[1],
			Advance: func(span time.Duration) {
				for _, s := range replicas {
					s.skew.Add(micros(span))
				}
				for _, s := range replicas {
					statetest.Use(t, s).Must(s.beat(t.Context()))
				}
			},
			Crash: func() state.Store {
				for _, s := range replicas {
					s.client.Close()
				}
				skew := replicas[0].skew.Load()
				replicas = []*Store{openWith(t, options, bounds)}
				replicas[0].skew.Add(skew + micros(lease))
				return replicas[0]
			},
		}
	})
}

func Benchmark(b *testing.B) {
	statetest.Bench(b, func(b *testing.B) state.Store {
		return openWith(b, Options{URL: redistest.Start(b, redistest.Options{}).URL}, state.DefaultBounds)
	})
}

// tripCounter counts the commands sent under a context that holds it.
type tripCounter struct{ atomic.Int32 }

type countTrips struct{}

func (countTrips) DialHook(next redis.DialHook) redis.DialHook { return next }
func (countTrips) ProcessPipelineHook(next redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return next
}

func (key countTrips) ProcessHook(next redis.ProcessHook) redis.ProcessHook {
	return func(ctx context.Context, command redis.Cmder) error {
		if trips, ok := ctx.Value(key).(*tripCounter); ok && strings.Contains(command.String(), `"op":"commit"`) {
			trips.Add(1)
		}
		return next(ctx, command)
	}
}

func TestRoundTrips(t *testing.T) {
	t.Parallel()
	c := replica(t, redistest.Start(t, redistest.Options{}))
	c.Store.(*Store).client.AddHook(countTrips{})
	c.Create("ca_1")
	everything := statetest.Watched(statetest.Limited(1, 10))
	everything.Write, everything.TokenID = statetest.DigestOf("w"), "t1"
	everything.Subject.ComposioSession, everything.Subject.ReadsComposioSession = statetest.InSession.ComposioSession, true
	for _, step := range []struct {
		change state.Change
		trips  int32
	}{{statetest.Read("a"), 0}, {everything, 1}, {everything, 1}, {statetest.Write("w"), 1}, {everything, 1}} {
		var trips tripCounter
		step.change.Basis = c.View(step.change.Subject).Version
		receipt, err := c.Commit(context.WithValue(t.Context(), countTrips{}, &trips), &step.change)
		c.Must(err)
		c.Settle(receipt, state.Responded)
		c.Equal([]any{receipt.Conflict, trips.Load()}, []any{state.NoConflict, step.trips})
	}
}

func TestRefusedConnections(t *testing.T) {
	t.Parallel()
	const password = "hunter2"
	secure := redistest.Start(t, redistest.Options{TLS: true, Password: "right"})
	evicting := redistest.Start(t, redistest.Options{Args: []string{"--maxmemory", "64mb", "--maxmemory-policy", "allkeys-lru"}})
	for fault, options := range map[string]Options{
		"WRONGPASS":              {URL: "valkeys://:" + password + "@" + secure.Addr, CA: secure.CA},
		"NOAUTH":                 {URL: secure.URL, CA: secure.CA},
		"certificate":            {URL: secure.URL, Password: password},
		"set it to noeviction":   {URL: "valkey://" + evicting.Addr},
		"must have the form":     {URL: "http://:" + password + "@" + secure.Addr},
		"percent-encode":         {URL: "redis://:" + password + "/x@" + secure.Addr},
		"[/database]":            {URL: "redis://" + secure.Addr + "/" + password},
		"needs a rediss://":      {URL: evicting.URL, CA: secure.CA},
		"holds no PEM certifica": {URL: secure.URL, CA: []byte(password)},
	} {
		s, err := Open(options)
		if err == nil {
			err = s.Ping(t.Context())
			s.Close()
		}
		if err == nil || !strings.Contains(err.Error(), fault) || strings.Contains(err.Error(), password) {
			t.Errorf("got %v, want %q and no password", err, fault)
		}
	}
}
