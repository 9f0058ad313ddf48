package shared

import (
	"cmp"
	"context"
	"crypto/rand"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/firma-composio/caddy-firma/internal/state"
)

const (
	// callTimeout is how long a call waits for the server.
	callTimeout = time.Second
	// beatEvery is how often a replica looks for a loss, and renews the lease on each of its requests in flight.
	beatEvery = 500 * time.Millisecond
	lease     = 10 * time.Second
	// grace is how long a restarted server refuses, so that every live replica can check it first.
	grace = 3 * beatEvery
)

// defaultPrefix begins every key unless Options.Prefix says otherwise.
const defaultPrefix = "firma:"

// Options say where the server is.
type Options struct {
	// URL begins redis://, rediss://, valkey:// or valkeys://. It may hold a user, a password and a database.
	URL string
	// Password replaces any in the URL.
	Password string
	// CA holds, as PEM, the roots to trust instead of the system's.
	CA []byte
	// Prefix begins every key. Replicas share state when theirs are equal.
	Prefix string
}

// Store implements state.Store.
type Store struct {
	client *redis.Client
	keys   []string
	opened time.Time
	close  func() error

	// seen is the latest tick that this replica has been told of. The server gives each change a higher one.
	seen atomic.Int64
	// skew moves both clocks, which tests cannot do to a server.
	skew atomic.Int64
	id   atomic.Pointer[string]

	bounds atomic.Pointer[state.Bounds]
	script atomic.Pointer[redis.Script]
	// tables has each state.Table that this replica has added to, by its name.
	tables sync.Map
	// held counts the requests of each agent that wait for a person.
	held heldRequests

	cache  cache
	holds  holds
	blocks blocks
}

var _ state.Store = (*Store)(nil)

// Open returns a store whose server need not be up. If it is, the first request already knows of any pause.
func Open(options Options) (*Store, error) {
	config, err := clientOptions(options)
	if err != nil {
		return nil, err
	}
	s := &Store{
		keys: []string{cmp.Or(options.Prefix, defaultPrefix)}, opened: time.Now(),
		cache:  cache{histories: map[named]cachedHistory{}, sessions: map[string]cachedSession{}},
		holds:  holds{replica: rand.Text()[:13], open: map[string]*hold{}, wake: make(chan struct{}, 1)},
		blocks: blocks{copy: map[string]record{}},
		held:   heldRequests{byAgent: map[string]int{}},
	}
	s.holds.writes = map[state.Digest]chan struct{}{}
	s.SetBounds(state.DefaultBounds)
	s.id.Store(new(string))
	config.OnConnect = s.greet
	s.client = redis.NewClient(config)

	ctx, stop := context.WithCancel(context.Background())
	_ = s.beat(ctx) // requests meet the same error
	var background sync.WaitGroup
	background.Go(func() { s.maintain(ctx) })
	s.close = sync.OnceValue(func() error {
		stop()
		background.Wait()
		_ = s.flush(context.Background()) // what is left turns into lost writes
		return s.client.Close()
	})
	return s, nil
}

// Close sends what is left to settle, if the server answers, and disconnects.
func (s *Store) Close() error { return s.close() }

// Ping implements state.Store. When it succeeds, the server has all that this replica has settled.
func (s *Store) Ping(ctx context.Context) error {
	if err := s.flush(ctx); err != nil {
		return err
	}
	_, err := s.call(ctx, "ping", nil)
	return err
}

// ID implements state.Store. It asks the server only if no beat has had a reply yet.
func (s *Store) ID(ctx context.Context) (string, error) {
	if *s.id.Load() == "" {
		if _, err := s.call(ctx, "beat", nil); err != nil {
			return "", err
		}
	}
	return *s.id.Load(), nil
}

// local is this process's steady clock, in microseconds. It is never zero.
func (s *Store) local() int64 { return 1 + micros(time.Since(s.opened)) + s.skew.Load() }

// until is how far off t is by this process's wall clock, which is the one that judges tokens.
func (s *Store) until(t time.Time) int64 { return micros(time.Until(t)) - s.skew.Load() }

// see notes a tick. Replies overtake each other, so it keeps the highest.
func (s *Store) see(tick int64) {
	for {
		if old := s.seen.Load(); tick <= old || s.seen.CompareAndSwap(old, tick) {
			return
		}
	}
}
