package run

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/url"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/caddyserver/caddy/v2"
	"github.com/spf13/cobra"

	"github.com/firma-composio/caddy-firma/internal/adminapi"
	"github.com/firma-composio/caddy-firma/internal/cli/project"
	"github.com/firma-composio/caddy-firma/internal/cli/run/clientenv"
	"github.com/firma-composio/caddy-firma/internal/cli/tokencmd"
	"github.com/firma-composio/caddy-firma/internal/identity"
	"github.com/firma-composio/caddy-firma/internal/spelling"
)

// tokenFlags is the token that the command line asks for.
type tokenFlags struct{ tokencmd.Flags }

func (i *tokenFlags) addFlags(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&i.Request.Agent, "agent", "", "the agent's name (default: the config's only agent, or local)")
	flags.StringSliceVar(&i.Request.Grant, "grant", nil,
		"classes that the token allows, such as calendar.* (default: all, within the agent's block and the policy)")
	i.Add(cmd, "30d")
}

// check finds mistakes before a proxy is started for nothing.
func (i *tokenFlags) check(cmd *cobra.Command) error {
	return i.Check(cmd, "agent", "session", "grant")
}

// requestFor chooses among the config's agents. An unknown name needs --grant, since a typo would escape every block.
func (i *tokenFlags) requestFor(agents []string) (adminapi.TokenRequest, error) {
	request := i.Request
	switch {
	case len(agents) == 0:
		request.Agent = cmp.Or(request.Agent, identity.LocalAgent)
	case request.Agent == "" && len(agents) == 1:
		request.Agent = agents[0]
	case request.Agent == "":
		return request, fmt.Errorf("say with --agent which agent this is: %s", strings.Join(agents, ", "))
	case !slices.Contains(agents, request.Agent) && len(request.Grant) == 0:
		return request, fmt.Errorf("%w (for an agent that has no block, give --grant)",
			spelling.Unknown("agent", request.Agent, agents))
	}
	if len(request.Grant) == 0 {
		request.Grant = []string{"*"}
	}
	return request, nil
}

// access is a token for a serving proxy.
type access struct {
	project *project.Project
	status  adminapi.Status
	// address is the host:port at which this machine reaches the proxy.
	address string
	token   adminapi.IssuedToken
}

func (i *tokenFlags) obtain(ctx context.Context, p *project.Project) (_ *access, err error) {
	a := &access{project: p}
	if a.status, err = p.Status(ctx); err != nil {
		return nil, err
	}
	var ok bool
	if a.address, ok = adminapi.Reachable(a.status.Listen...); !ok {
		return nil, errors.New("the proxy listens on no TCP port, and runtimes can use no other kind")
	}
	request, err := i.requestFor(a.status.Agents)
	if err != nil {
		return nil, err
	}
	a.token, err = project.Post[adminapi.IssuedToken](ctx, a.project, adminapi.TokensPath, request)
	return a, err
}

func (a *access) revoke(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	request := adminapi.Revocation{Token: a.token.Secret}
	if _, err := project.Post[adminapi.Revocation](ctx, a.project, adminapi.RevokePath, request); err != nil {
		return fmt.Errorf("the token is not revoked: %w; once the proxy is back, run `caddy firma token revoke %s`",
			err, a.token.ID)
	}
	return nil
}

// clientDir holds the files that the variables name. None of them is secret.
func clientDir() string { return filepath.Join(caddy.AppDataDir(), "firma", "clients") }

// variables returns the client's variables, and notes on what they override.
func (a *access) variables(sandboxed bool) (variables map[string]string, notes []string, err error) {
	options := clientenv.Options{
		Status: a.status, Dir: clientDir(), NoProxy: clientenv.Loopback,
		Proxy: &url.URL{Scheme: "http", User: url.UserPassword(a.token.Agent, a.token.Secret), Host: a.address},
	}
	if sandboxed {
		_, port, _ := net.SplitHostPort(a.address)
		options.Proxy.Host = net.JoinHostPort("127.0.0.1", port)
		if len(a.project.Dispatch.AllowAddresses) > 0 {
			options.NoProxy = nil // so that localhost is the host's, as far as the proxy allows
		}
	} else {
		harmless, skipping := clientenv.InheritedNoProxy(
			slices.Concat(a.project.Proxy.ProtectedHosts, a.project.Proxy.InterceptHosts))
		options.NoProxy = slices.Concat(options.NoProxy, harmless)
		if len(skipping) > 0 {
			notes = append(notes,
				"left out of NO_PROXY, since governed traffic would skip the proxy: "+strings.Join(skipping, ","))
		}
	}
	variables, err = clientenv.Variables(options)
	return variables, notes, err
}
