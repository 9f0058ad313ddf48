package tokencmd

import (
	"context"
	"errors"
	"time"

	"github.com/spf13/cobra"

	"github.com/firma-composio/caddy-firma/internal/adminapi"
	"github.com/firma-composio/caddy-firma/internal/cli/project"
	"github.com/firma-composio/caddy-firma/internal/cli/term"
	"github.com/firma-composio/caddy-firma/internal/identity"
	"github.com/firma-composio/caddy-firma/internal/storage/keystore"
)

func issueCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "issue --agent NAME --grant CLASS...",
		Short: "Signs an expiring token for an agent",
		Long: `Prints a token, and nothing else, on standard output. The agent gives it as the proxy
password: http://AGENT:TOKEN@host:port. An agent block of the same name bounds it further.

When the proxy is not running, the token is signed with the key in its storage.`,
		Example: `  caddy firma token issue --agent assistant --grant '*'
  caddy firma token issue --agent digest --grant communication.external.read --scope composio://gmail --ttl 30d`,
		Args: cobra.NoArgs,
	}
	var token Flags
	flags, request := cmd.Flags(), &token.Request
	flags.StringVar(&request.Agent, "agent", "", "the agent's name")
	flags.StringSliceVar(&request.Grant, "grant", nil, "classes that it holds, such as calendar.* or *")
	token.Add(cmd, "1h")
	asJSON := flags.Bool("json", false, "print the token with its id, rights and expiry")

	cmd.RunE = project.RunE(func(cmd *cobra.Command, p *project.Project, _ []string) error {
		if request.Agent == "" || len(request.Grant) == 0 {
			return errors.New("a token needs --agent and --grant: write --grant '*' to leave it all to the policy")
		}
		if err := token.Check(cmd); err != nil {
			return err
		}
		issued, err := issue(cmd, p, *request)
		if err != nil {
			return err
		}
		if !*asJSON {
			term.Note(cmd, "Token %s for %s expires at %s.",
				issued.ID, issued.Agent, issued.Expires.Local().Format(time.DateTime))
		}
		return term.Print(cmd, *asJSON, issued, issued.Secret)
	})
	return cmd
}

// issue prefers the running proxy, whose storage may not be this user's.
func issue(cmd *cobra.Command, p *project.Project, request adminapi.TokenRequest) (adminapi.IssuedToken, error) {
	issued, err := project.Post[adminapi.IssuedToken](cmd.Context(), p, adminapi.TokensPath, request)
	if !errors.Is(err, project.ErrNotRunning) && !errors.Is(err, project.ErrAdminOff) {
		return issued, err
	}
	if issued, err = issueFromStorage(cmd.Context(), p, request); err == nil {
		term.Note(cmd, "No proxy answered, so the token is signed with the key in this user's Caddy storage.")
		// Whoever can read the key can sign without this command, so refusing would protect nothing.
		if err := recordOffline(cmd.Context(), p, issued.Event("offline")); err != nil {
			term.Note(cmd, "Warning: the token is not in the audit log: %v", err)
		}
	}
	return issued, err
}

func issueFromStorage(
	ctx context.Context, p *project.Project, request adminapi.TokenRequest,
) (issued adminapi.IssuedToken, err error) {
	engine, err := p.Engine(ctx)
	if err != nil {
		return issued, err
	}
	if err := engine.Rules.CheckScopes(request.Rights); err != nil {
		return issued, err
	}
	storage, err := p.Storage(ctx)
	if err != nil {
		return issued, err
	}
	seed, err := keystore.Ensure(ctx, storage, keystore.TokenKey)
	if err != nil {
		return issued, err
	}
	signer := identity.NewSigner(seed, func() (string, error) { return p.Gate.StoreID(ctx) })
	directory, err := identity.NewDirectory(p.Proxy.Agents, true, signer)
	if err != nil {
		return issued, err
	}
	return request.Issue(directory)
}
