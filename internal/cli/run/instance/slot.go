// Package instance keeps track of the proxies that `caddy firma run` starts.
// Each has a slot: a private folder, in Caddy's data folder, named after its project.
package instance

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/caddyserver/caddy/v2"
	"github.com/go-json-experiment/json"

	"github.com/firma-composio/caddy-firma/internal/storage/textfile"
)

// Slot is the folder of one proxy.
type Slot string

// Record is what a slot says of the proxy that runs in it, or last did.
type Record struct {
	// Identity digests all that a reload cannot change, the secrets included.
	Identity string `json:"identity"`
	Overrides
	// The proxy stops LingerSeconds after Used, unless a lease is held.
	Used          time.Time `json:"used"`
	LingerSeconds float64   `json:"linger_seconds"`
	Places
}

// Overrides are what a run's command line puts in place of the config's options. Each may be empty.
type Overrides struct {
	Profile string   `json:"profile,omitempty"`
	Tools   string   `json:"tools,omitempty"`
	Home    []string `json:"home,omitempty"`
}

// Places are where a proxy listens and writes.
type Places struct {
	Admin string `json:"admin"`
	// Listen maps each address in the config to the one in use.
	Listen map[string]string `json:"listen"`
	Audit  string            `json:"audit"`
	// State is empty when the store is a server.
	State string `json:"state,omitempty"`
}

const recordFile = "proxy.v1.json"

func root() string { return filepath.Join(caddy.AppDataDir(), "firma", "run") }

// Nth returns a slot of the project whose config is, or would be, at a path.
// Slots after the first, 0, serve runs that overlap and cannot share a proxy.
func Nth(config string, n int) Slot {
	dir, _ := filepath.Abs(filepath.Dir(config)) // without a working folder, reading the config fails first
	if resolved, err := filepath.EvalSymlinks(dir); err == nil {
		dir = resolved
	}
	name := digest(filepath.Join(dir, filepath.Base(config)))
	if n > 0 {
		name += fmt.Sprint("-", n+1)
	}
	return Slot(filepath.Join(root(), name))
}

func digest(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:6])
}

// All returns every project's slots.
func All() []Slot { return withPrefix("") }

// Of returns the slots that a project has used.
func Of(config string) []Slot { return withPrefix(filepath.Base(string(Nth(config, 0)))) }

func withPrefix(prefix string) (slots []Slot) {
	entries, _ := os.ReadDir(root()) // none before the first run
	for _, entry := range entries {
		if entry.IsDir() && strings.HasPrefix(entry.Name(), prefix) {
			slots = append(slots, Slot(filepath.Join(root(), entry.Name())))
		}
	}
	return slots
}

// Latest returns the record of the project's running proxy that was used last,
// or else that of its first slot. It is nil if the project has never been run.
func Latest(config string) (latest *Record, running bool) {
	for _, slot := range Of(config) {
		if record, err := slot.Read(); err == nil && slot.Running() &&
			(latest == nil || record.Used.After(latest.Used)) {
			latest = record
		}
	}
	if latest != nil {
		return latest, true
	}
	latest, _ = Nth(config, 0).Read()
	return latest, false
}

// Path returns the path of a file in the slot.
func (s Slot) Path(name string) string { return filepath.Join(string(s), name) }

// Read returns the slot's record.
func (s Slot) Read() (*Record, error) {
	text, err := os.ReadFile(s.Path(recordFile))
	if err != nil {
		return nil, err
	}
	record := new(Record)
	if err := json.Unmarshal(text, record); err != nil {
		return nil, err
	}
	return record, nil
}

// Write replaces the slot's record. The caller holds the lock of LockAll.
func (s Slot) Write(record *Record) error {
	text, err := json.Marshal(record)
	if err != nil {
		return err
	}
	return textfile.Replace(s.Path(recordFile), text, 0o600)
}

// Socket returns a path for the slot's admin socket, in a folder that only this user can enter.
func (s Slot) Socket() (string, error) {
	const longest = 100 // what every system's socket address holds
	if path := s.Path("admin.sock"); len(path) <= longest && !strings.ContainsAny(path, "|{}") {
		return path, os.MkdirAll(string(s), 0o700)
	}
	dir := fmt.Sprint("/tmp/firma-", os.Getuid())
	if err := os.Mkdir(dir, 0o700); err != nil && !errors.Is(err, os.ErrExist) {
		return "", err
	}
	info, err := os.Lstat(dir)
	if err != nil {
		return "", err
	}
	if info.Mode() != os.ModeDir|0o700 || int(info.Sys().(*syscall.Stat_t).Uid) != os.Getuid() {
		return "", fmt.Errorf("%s is not a private folder of yours, so the admin socket cannot go there", dir)
	}
	return filepath.Join(dir, digest(string(s))+".sock"), nil
}
