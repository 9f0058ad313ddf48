// Package redistest runs a real Valkey or Redis server on loopback for a test.
package redistest

import (
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/firma-composio/caddy-firma/internal/testutil"
	"github.com/firma-composio/caddy-firma/internal/testutil/testneed"
)

// Options say how a server is set up. It syncs every write unless Args says otherwise.
type Options struct {
	TLS      bool
	Password string
	// Args are further settings, such as "--appendonly", "no".
	Args []string
}

// Server is one server, which ends with the test.
type Server struct {
	// URL holds no password.
	URL, Addr string
	// CA is the PEM certificate to trust when it speaks TLS, and CAFile holds it too.
	CA     []byte
	CAFile string
	// Dir holds its data.
	Dir string

	t       testing.TB
	command []string
	process *os.Process
	exited  chan struct{}
}

// Start returns a server that accepts connections.
func Start(t testing.TB, options Options) *Server {
	t.Helper()
	program := testneed.Program(t,
		"install Debian's redis-server or conda-forge's valkey-server", "valkey-server", "redis-server")
	s := &Server{t: t, Addr: testutil.FreeAddr(t), Dir: t.TempDir()}
	_, port, _ := net.SplitHostPort(s.Addr)

	s.command = []string{
		program, "--bind", "127.0.0.1", "--dir", s.Dir, "--save", "", "--appendonly", "yes", "--appendfsync", "always",
	}
	if options.TLS {
		keyFile := s.certify()
		s.URL = "rediss://" + s.Addr
		s.command = append(s.command, "--port", "0", "--tls-port", port, "--tls-auth-clients", "no",
			"--tls-cert-file", s.CAFile, "--tls-key-file", keyFile)
	} else {
		s.URL = "redis://" + s.Addr
		s.command = append(s.command, "--port", port)
	}
	if options.Password != "" {
		s.command = append(s.command, "--requirepass", options.Password)
	}
	s.command = append(s.command, options.Args...)
	t.Cleanup(s.Kill)
	s.Restart()
	return s
}

// Kill ends the server as kill -9 does.
func (s *Server) Kill() {
	if s.process != nil {
		_ = s.process.Kill() // it may have ended by itself
		<-s.exited
		s.process = nil
	}
}

// PID is that of the running server.
func (s *Server) PID() int { return s.process.Pid }

// Freeze stops the server with its connections open, until thaw is called.
func (s *Server) Freeze() (thaw func()) {
	testutil.Check(s.t, s.process.Signal(syscall.SIGSTOP))
	return func() { testutil.Check(s.t, s.process.Signal(syscall.SIGCONT)) }
}

// Wipe kills the server and deletes its data.
func (s *Server) Wipe() {
	s.Kill()
	testutil.Check(s.t, os.RemoveAll(s.Dir))
	testutil.Check(s.t, os.Mkdir(s.Dir, 0o700))
}

// Restart kills the server if it runs, and starts it at the same address on what its folder holds.
func (s *Server) Restart() {
	s.t.Helper()
	s.Kill()
	log := &readyLog{ready: make(chan struct{})}
	command := exec.Command(s.command[0], s.command[1:]...)
	command.Stdout, command.Stderr = log, log
	testutil.Check(s.t, command.Start())
	exited := make(chan struct{})
	s.process, s.exited = command.Process, exited
	go func() {
		_ = command.Wait() // it is always killed
		close(exited)
	}()
	select {
	case <-log.ready:
		return
	case <-exited:
	case <-time.After(testutil.Timeout):
	}
	s.Kill()
	s.t.Fatalf("the server did not start:\n%s", log.text.String())
}

// readyLog collects a server's output, and closes ready when it says so.
type readyLog struct {
	text  strings.Builder
	once  sync.Once
	ready chan struct{}
}

func (l *readyLog) Write(p []byte) (int, error) {
	l.text.Write(p)
	if strings.Contains(l.text.String(), "Ready to accept connections") {
		l.once.Do(func() { close(l.ready) })
	}
	return len(p), nil
}

// certify writes a self-signed certificate for loopback, and returns the file of its key.
func (s *Server) certify() string {
	identity, dir := testutil.SelfSigned(s.t, time.Now().Add(24*time.Hour)), s.t.TempDir()
	keyFile := filepath.Join(dir, "key.pem")
	s.CA, s.CAFile = []byte(identity.PEM), filepath.Join(dir, "ca.pem")
	testutil.Check(s.t, os.WriteFile(s.CAFile, s.CA, 0o600), os.WriteFile(keyFile, []byte(identity.KeyPEM), 0o600))
	return keyFile
}
