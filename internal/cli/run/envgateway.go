package run

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"strings"

	"github.com/spf13/cobra"

	"github.com/firma-composio/caddy-firma/internal/cli/run/clientenv"
	"github.com/firma-composio/caddy-firma/internal/cli/term"
	"github.com/firma-composio/caddy-firma/internal/proxy/hosts"
	"github.com/firma-composio/caddy-firma/modules/gateway"
)

// gatewayURL returns the base URL that the command line gives or, without one, the config's.
func (a *access) gatewayURL(given string) (string, error) {
	switch urls := a.status.Gateways; {
	case len(urls) == 0:
		return "", errors.New("the running proxy has no gateway: add a site with firma_gateway, and reload")
	case given != "":
		return gateway.ParseURL(given)
	case len(urls) > 1:
		return "", fmt.Errorf("say with --url which gateway to use: %q", urls)
	case urls[0] == "":
		return "", errors.New("the config does not say where clients reach the gateway: " +
			"give --url, or url in firma_gateway")
	default:
		return urls[0], nil
	}
}

// printMCPEntry prints a desktop client's entry for one of Composio's MCP URLs, by way of the gateway.
func (a *access) printMCPEntry(cmd *cobra.Command, f *envFlags) error {
	client, err := clientenv.FindMCPClient(f.client)
	base, baseErr := a.gatewayURL(f.url)
	if err := cmp.Or(err, baseErr); err != nil {
		return err
	}
	link := f.mcpURL
	if !strings.HasPrefix(link, base+"/") {
		original, err := url.Parse(link)
		if err != nil || original.Scheme != "https" || original.Host == "" {
			return errors.New("--mcp-url must be the https:// URL of a session or an MCP server, as Composio gave it")
		}
		link = base + hosts.ToGateway(strings.ToLower(original.Host), original.RequestURI())
	}
	term.Note(cmd, "firma: merge this into %s, and keep that file out of version control", client.File)
	return term.JSON(cmd, client.Config(link, a.token.Secret))
}
