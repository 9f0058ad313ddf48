package launch

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"syscall"

	"github.com/caddyserver/caddy/v2"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/firma-composio/caddy-firma/internal/cli/run/clientenv"
	"github.com/firma-composio/caddy-firma/internal/cli/run/instance"
	"github.com/firma-composio/caddy-firma/internal/cli/run/process"
)

const (
	// ServeCommand is the hidden command that calls Serve.
	ServeCommand = "run-proxy"

	logFile = "proxy.log"
	// The proxy writes serving to resultFD once it has started. Anything else there is the reason that it failed.
	serving  = "serving"
	resultFD = 3
)

// startInput reaches the proxy on its standard input, so that no secret is ever in its /proc/PID/environ.
type startInput struct {
	Slot      instance.Slot     `json:"slot"`
	Config    jsontext.Value    `json:"config"`
	Variables map[string]string `json:"variables"`
}

func (p *Proxy) start(want *plan, record *instance.Record) (err error) {
	if record.Places, err = want.choosePlaces(p.slot); err != nil {
		return err
	}
	if p.Served, err = want.placed(record.Places); err != nil {
		return err
	}
	input, err1 := json.Marshal(startInput{p.slot, p.Served.JSON, want.Secrets.variables})
	self, err2 := os.Executable()
	log, err3 := os.OpenFile(p.slot.Path(logFile), os.O_CREATE|os.O_TRUNC|os.O_WRONLY|os.O_APPEND, 0o600)
	ours, theirs, err4 := os.Pipe()
	if err := errors.Join(err1, err2, err3, err4, p.slot.Write(record)); err != nil {
		return err
	}
	defer log.Close()
	defer ours.Close()

	cmd := exec.Command(self, "firma", ServeCommand)
	cmd.Env = clientenv.Environ(append([]string{"NOTIFY_SOCKET"}, want.Secrets.Withheld...), nil)
	cmd.Stdin, cmd.ExtraFiles = bytes.NewReader(input), []*os.File{theirs}
	cmd.Stdout, cmd.Stderr = log, log
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true} // out of reach of this terminal's Ctrl-C
	if err := errors.Join(cmd.Start(), theirs.Close()); err != nil {
		return err
	}
	result, _ := io.ReadAll(ours)             // no result is reported below
	go func() { _, _ = cmd.Process.Wait() }() // should it end first
	switch string(result) {
	case serving:
		return nil
	case "":
		return fmt.Errorf("the proxy ended as it started: see %s", log.Name())
	}
	return fmt.Errorf("the proxy did not start: %w", p.cause(string(result)))
}

// cause shortens Caddy's message, which begins with a path of modules, to the error that the proxy logged by itself.
func (p *Proxy) cause(message string) error {
	for _, logged := range p.Warnings() {
		if strings.HasSuffix(message, logged) {
			return errors.New(logged)
		}
	}
	return errors.New(message)
}

// Serve is the proxy that a run starts. It returns only if it cannot serve.
func Serve() error {
	syscall.CloseOnExec(resultFD)
	result := os.NewFile(resultFD, "result")
	registration, err := load()
	if err != nil {
		fmt.Fprint(result, err)
		return err
	}
	defer runtime.KeepAlive(registration) // or its files would be closed
	fmt.Fprint(result, serving)
	result.Close()

	registration.AwaitIdle()
	// The same orderly stop as a service manager's. The locks go with the process.
	if err := syscall.Kill(os.Getpid(), syscall.SIGTERM); err != nil {
		return err
	}
	select {}
}

func load() (*instance.Registration, error) {
	// A pipe left open here would keep the user's pipeline waiting for as long as the proxy lingers.
	if err := errors.Join(process.Conceal(nil), process.CloseInherited()); err != nil {
		return nil, err
	}
	var input startInput
	if err := json.UnmarshalRead(os.Stdin, &input); err != nil {
		return nil, err
	}
	for name, value := range input.Variables {
		if err := os.Setenv(name, value); err != nil {
			return nil, err
		}
	}
	registration, err := input.Slot.Register()
	if err != nil {
		return nil, err
	}
	caddy.ConfigAutosavePath = input.Slot.Path("autosave.json") // the user's own is for their `caddy run --resume`
	caddy.TrapSignals()
	return registration, caddy.Load(input.Config, true)
}

// Warnings returns, once each, what a temporary proxy has logged as a warning or error since it was acquired.
func (p *Proxy) Warnings() (warnings []string) {
	if !p.IsTemporary() {
		return nil
	}
	log, err := os.Open(p.slot.Path(logFile))
	if err != nil {
		return nil
	}
	defer log.Close()
	const most = 1 << 20
	text, _ := io.ReadAll(io.NewSectionReader(log, p.logStart, most)) // what could be read will do
	for line := range bytes.Lines(text) {
		var entry struct {
			Level   string `json:"level"`
			Logger  string `json:"logger"`
			Message string `json:"msg"`
		}
		if json.Unmarshal(line, &entry) == nil && entry.Level != "info" && entry.Level != "debug" &&
			strings.Contains(entry.Logger, "firma") && !slices.Contains(warnings, entry.Message) {
			warnings = append(warnings, entry.Message)
		}
	}
	return warnings
}
