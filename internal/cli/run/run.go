package run

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"syscall"
	"time"

	"github.com/caddyserver/caddy/v2"
	"github.com/spf13/cobra"

	"github.com/firma-composio/caddy-firma/internal/cli/project"
	"github.com/firma-composio/caddy-firma/internal/cli/run/clientenv"
	"github.com/firma-composio/caddy-firma/internal/cli/run/launch"
	"github.com/firma-composio/caddy-firma/internal/cli/run/process"
	"github.com/firma-composio/caddy-firma/internal/cli/run/sandbox"
	"github.com/firma-composio/caddy-firma/internal/cli/usage"
	"github.com/firma-composio/caddy-firma/internal/proxy/hosts"
)

// failed is run's own exit status. As with env and timeout, it stands apart from those that commands use.
const failed = 125

func fail(cmd *cobra.Command, err error) error {
	fmt.Fprintln(cmd.ErrOrStderr(), "Error:", err)
	return usage.Exit(cmd, failed)
}

type run struct {
	tokenFlags
	// wanted is the proxy that the command needs.
	wanted         launch.Request
	sandbox, quiet bool
	read, write    []string

	cmd    *cobra.Command
	proxy  *launch.Proxy
	access *access
}

func runCommand() *cobra.Command {
	r := new(run)
	cmd := &cobra.Command{
		Use:   "run [flags] -- COMMAND [ARGUMENT...]",
		Short: "Runs a command with its Composio traffic governed",
		Long: `Starts the project's proxy, or reuses it, and runs the command with a token of its own
and the variables that send Node, Python and curl through the proxy. The proxy keeps
COMPOSIO_API_KEY; the command gets a placeholder.

Without a Caddyfile a built-in profile applies to any tool, and nothing is written to this folder.
The exit status is the command's, or 125 if the command could not be governed.`,
		Example: `  caddy firma run -- node agent.mjs
  caddy firma run --profile read-only -- python agent.py
  caddy firma run --profile assistant --home example.com -- node agent.mjs
  caddy firma run --sandbox --allow-host api.openai.com --write out -- node agent.mjs`,
		RunE: func(cmd *cobra.Command, args []string) error {
			r.cmd = cmd
			status, err := r.run(args)
			if err == nil {
				process.Exit(status)
			}
			return fail(cmd, err)
		},
	}
	cmd.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error { return fail(cmd, usage.FlagError(cmd, err)) })
	flags := cmd.Flags()
	flags.SetInterspersed(false)
	flags.StringVar(&r.wanted.Profile, "profile", "",
		"the built-in policy: read-only, generic, backend or assistant (default: the project's policy, or generic)")
	flags.StringSliceVar(&r.wanted.Home, "home", nil,
		"your own `domain`s, in place of the config's; profile assistant needs one")
	flags.StringSliceVar(&r.Request.AllowHosts, "allow-host", nil,
		"a `host` or *.domain that the sandboxed command may reach without asking, such as its model's; repeatable")
	project.ToolsFlag(cmd, &r.wanted.Tools)
	flags.DurationVar(&r.wanted.Linger, "linger", 5*time.Minute,
		"how long a proxy that run started outlasts its last command")
	flags.BoolVarP(&r.quiet, "quiet", "q", false, "print only warnings")
	flags.BoolVar(&r.sandbox, "sandbox", false, "confine the command: the proxy is its only way out, "+
		"your home folder is hidden, and files are read-only (Linux, with bubblewrap)")
	flags.StringArrayVar(&r.write, "write", nil, "a `folder` that the sandboxed command may change; repeatable")
	flags.StringArrayVar(&r.read, "read", nil,
		"a `path` in your home folder, /tmp or /run that the sandboxed command may read; repeatable")
	r.addFlags(cmd)
	return cmd
}

func (r *run) run(argv []string) (status syscall.WaitStatus, err error) {
	switch {
	case len(argv) == 0:
		return 0, errors.New("name the command to run, as in: caddy firma run -- node agent.mjs")
	case !r.sandbox && len(r.read)+len(r.write) > 0:
		return 0, errors.New("--read and --write go with --sandbox")
	case !r.sandbox && len(r.Request.AllowHosts) > 0:
		return 0, errors.New("--allow-host goes with --sandbox")
	}
	r.Request.AskHosts = r.sandbox
	if _, err := hosts.ParsePatterns(r.Request.AllowHosts); err != nil {
		return 0, fmt.Errorf("--allow-host: %w", err)
	}
	if err := r.check(r.cmd); err != nil {
		return 0, err
	}
	if r.wanted.Project, err = project.AsWritten(r.cmd); err != nil {
		return 0, err
	}
	r.wanted.Secrets = launch.FindSecrets(r.wanted.Project)
	for _, name := range r.wanted.Secrets.Unreadable {
		warn(r.cmd,
			"no key is taken from "+name+", which has a line that is not NAME=value or a quote that is not closed")
	}
	if err := process.Conceal(r.wanted.Secrets.Withheld); err != nil {
		return 0, err
	}

	ctx := r.cmd.Context()
	r.wanted.Linger = max(r.wanted.Linger, 0)
	if r.proxy, err = launch.Acquire(ctx, r.wanted); err != nil {
		return 0, err
	}
	defer func() { r.warnOf(r.proxy.Release()) }()
	signals := process.Catch() // from here on there is a token to revoke
	if r.access, err = r.obtain(ctx, r.proxy.Served); err != nil {
		return 0, err
	}
	defer func() { r.warnOf(r.access.revoke(ctx)) }()

	status, err = r.start(argv, signals)
	// Only now, since until now the terminal was the command's.
	warn(r.cmd, slices.DeleteFunc(r.proxy.Warnings(),
		func(w string) bool { return slices.Contains(r.access.status.Warnings, w) })...)
	return status, err
}

func (r *run) start(argv []string, signals <-chan syscall.Signal) (syscall.WaitStatus, error) {
	variables, notes, err := r.access.variables(r.sandbox)
	if err != nil {
		return 0, err
	}
	wrappers, err := clientenv.WriteWrappers(caddy.AppDataDir(), variables)
	if err != nil {
		return 0, err
	}
	defer func() { r.warnOf(os.RemoveAll(wrappers)) }()
	variables["PATH"] = wrappers + ":" + cmp.Or(os.Getenv("PATH"), "/usr/bin:/bin")
	env := clientenv.Environ(r.wanted.Secrets.Withheld, variables)
	if !r.sandbox {
		r.announce(notes)
		return process.Run(argv, env, signals), nil
	}
	spec, err := r.confinement()
	if err != nil {
		return 0, err
	}
	spec.Argv, spec.Env = argv, env
	spec.Shown = append(spec.Shown, wrappers)
	return sandbox.Run(spec, func() { r.announce(notes) }, signals)
}

func (r *run) warnOf(err error) {
	if err != nil {
		warn(r.cmd, err.Error())
	}
}
