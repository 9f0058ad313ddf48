package app

import (
	"io"
	"sync"

	"github.com/caddyserver/caddy/v2"
)

// shared holds the logs, stores, outputs and sockets that outlive configs. Each key begins with its kind.
var shared = caddy.NewUsagePool()

type pooled struct{ io.Closer }

func (p pooled) Destruct() error { return p.Close() }

// acquire returns the shared value for a key, and opens it for the first user. Deleting the key releases it.
func acquire[T io.Closer](key string, open func() (T, error)) (T, error) {
	value, _, err := shared.LoadOrNew(key, func() (caddy.Destructor, error) {
		opened, err := open()
		return pooled{opened}, err
	})
	if err != nil {
		var none T
		return none, err
	}
	return value.(pooled).Closer.(T), nil
}

// sharing keeps a config from opening a folder that a retired one is still closing:
// a pool forgets a value before it destructs it.
var sharing sync.Mutex

// Share returns the value for a key, opening it if no other config or site has, and holds it for this site.
func Share[T io.Closer](s *Site, key string, open func() (T, error)) (T, error) {
	sharing.Lock()
	defer sharing.Unlock()
	value, err := acquire(key, open)
	if err == nil {
		s.Closers = append(s.Closers, func() {
			sharing.Lock()
			defer sharing.Unlock()
			if _, err := shared.Delete(key); err != nil {
				s.Report(err)
			}
		})
	}
	return value, err
}
