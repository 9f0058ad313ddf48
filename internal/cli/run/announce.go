package run

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/firma-composio/caddy-firma/internal/adminapi"
	"github.com/firma-composio/caddy-firma/internal/cli/run/clientenv"
	"github.com/firma-composio/caddy-firma/internal/cli/term"
)

func warn(cmd *cobra.Command, warnings ...string) {
	p := term.NewPrinter(cmd.ErrOrStderr())
	for _, warning := range warnings {
		p.Line("%s %s", p.Paint(term.Yellow, "firma: warning:"), warning)
	}
}

// announce tells the user, before the command starts, what governs it and what does not.
func (r *run) announce(notes []string) {
	p, status := term.NewPrinter(r.cmd.ErrOrStderr()), r.access.status
	say := func(topic, text string) {
		if !r.quiet {
			p.Line("%s %s", p.Paint(term.Dim, fmt.Sprintf("firma: %-8s", topic)), text)
		}
	}
	say("proxy", fmt.Sprintf("%s, agent %s, under %s",
		r.access.address, r.access.token.Agent, strings.Join(status.Policy.Sources, ", ")))
	if r.proxy.IsTemporary() && r.wanted.Linger > 0 {
		say("", fmt.Sprintf("it stays for %s after the last command, or until `caddy firma stop`",
			strings.Replace(r.wanted.Linger.String(), "m0s", "m", 1)))
	}
	say("log", status.Audit.Folder)
	say("approve", r.whereToApprove())
	if r.sandbox {
		writable := append([]string{"a private /tmp"}, r.write...)
		say("sandbox", "the proxy is the only way out; writable: "+strings.Join(writable, ", "))
		allowed := append([]string{"Composio's"}, r.Request.AllowHosts...)
		say("", "hosts that need no approval: "+strings.Join(allowed, ", "))
	} else {
		say("note", "without --sandbox, a command with a shell has your rights over the proxy's keys, policy and log")
	}
	for _, note := range r.proxy.Notes {
		say("note", note)
	}
	warn(r.cmd, slices.Concat(warningsOf(status), notes, r.exposedKeys())...)
}

// whereToApprove shows the operator token to a terminal only: captured output is often an agent's to read.
func (r *run) whereToApprove() string {
	const cli = "`caddy firma approvals list`"
	address, ok := adminapi.Reachable(r.access.status.Consoles...)
	if !ok {
		return "with " + cli
	}
	if term.IsTerminal(os.Stdout) && term.IsTerminal(r.cmd.ErrOrStderr()) {
		if token, err := r.access.project.OperatorToken(r.cmd.Context()); err == nil {
			return "in the console, " + adminapi.ConsoleURL(address, token) + " or with " + cli
		}
	}
	return "in the console, http://" + address + "/ (`caddy firma console` signs you in), or with " + cli
}

func warningsOf(status adminapi.Status) []string {
	warnings := slices.Clone(status.Warnings)
	if !status.InjectsKey {
		warnings = append(warnings, "the proxy has no Composio key, so Composio will reject every call: set "+
			clientenv.KeyVariable+", and name it in api_key if you start the proxy yourself")
	} else if adminapi.Coverage(status.Mode) == adminapi.Monitored {
		warnings = append(warnings, "in monitor mode, a request of which nothing would be "+
			"allowed is sent without the key, so Composio rejects it")
	}
	if !status.RequiresIdentity {
		warnings = append(warnings,
			"the proxy also serves local callers that show no token: add require_identity to its config")
	}
	for _, pause := range status.Pauses {
		warnings = append(warnings, "an operator has paused "+pause.String()+": `caddy firma resume` lifts a pause")
	}
	if !status.Audit.Healthy {
		warnings = append(warnings, "the audit log cannot be written, so nothing is sent: "+status.Audit.LastError)
	}
	if !status.State.Healthy {
		warnings = append(warnings, "the state store is away, so calls are refused: "+status.State.Error)
	}
	return warnings
}

// composioHome is where Composio's own command line keeps a key, which the SDKs read too.
func composioHome() string {
	home, _ := os.UserHomeDir() // without one, there is no such folder
	return filepath.Join(home, ".composio")
}

func (r *run) exposedKeys() (warnings []string) {
	if r.sandbox {
		return nil
	}
	files := r.wanted.Secrets.KeyFiles
	if saved := filepath.Join(composioHome(), "user_data.json"); exists(saved) {
		files = append(slices.Clone(files), saved)
	}
	for _, file := range files {
		warnings = append(warnings, "the command can read a Composio key in "+file+
			" and skip the proxy with it: move the key out, or use --sandbox")
	}
	return warnings
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
