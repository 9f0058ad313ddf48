package caddyfile

import (
	"errors"
	"fmt"
	"strings"

	"github.com/caddyserver/caddy/v2"

	"github.com/firma-composio/caddy-firma/internal/identity"
	"github.com/firma-composio/caddy-firma/internal/pipeline/action"
)

func (c *composio) agent() option {
	var agent identity.Agent
	o := value("NAME { ... }", &agent.Name, anyWord)
	o.block = options{
		"secret":   value("{env.NAME}", &agent.Secret, c.secret),
		"api_key":  value("{env.NAME}", &agent.APIKey, c.apiKey),
		"grant":    list("CLASS", &agent.Grant, identity.ExpandGrant),
		"scope":    list("RESOURCE", &agent.Scope, c.scope),
		"accounts": list("ACCOUNT", &agent.Accounts, anyWord),
		"user":     value("USER", &agent.User, anyWord),
		"attr":     one("NAME=VALUE", agent.AddAttribute).repeated(),

		"trusted_backend": flag(&agent.TrustedBackend),
	}
	o.check = func() error {
		c.proxy.Agents, agent = append(c.proxy.Agents, agent), identity.Agent{}
		_, err := identity.NewDirectory(c.proxy.Agents, true, nil)
		return err
	}
	return o.repeated()
}

// scope leaves it to the serving process, which has the catalogs, to check a toolkit or tool.
func (c *composio) scope(written string) (string, error) {
	scope, err := identity.NormalizeScope(written)
	if strings.HasPrefix(scope, action.Scheme) {
		c.place(written)
	}
	return scope, err
}

func (c *composio) issuer() option {
	var issuer identity.Issuer
	o := one("URL { ... }", func(url string) error {
		issuer = identity.Issuer{URL: url, AttributeClaims: map[string]string{}}
		c.place(url)
		return nil
	})
	o.block = options{
		"audience":   value("AUDIENCE", &issuer.Audience, anyWord),
		"agent":      agentMapping(&issuer.Agents).repeated(),
		"user":       value("CLAIM", &issuer.UserClaim, anyWord),
		"attr":       attributeClaim(&issuer).repeated(),
		"keys":       value("URL", &issuer.Keys, anyWord),
		"ca":         value("FILE", &issuer.CA, c.read),
		"refresh":    duration((*caddy.Duration)(&issuer.Refresh)),
		"token_file": value("FILE", &issuer.TokenFile, c.absolute),
	}
	o.check = func() error {
		c.proxy.Issuers = append(c.proxy.Issuers, issuer)
		return issuer.Check()
	}
	return o.repeated()
}

func agentMapping(target *[]identity.AgentMapping) option {
	return option{usage: "NAME [CLAIM VALUE...]", least: 1, most: -1, parse: func(args []string) error {
		switch len(args) {
		case 1:
			*target = append(*target, identity.AgentMapping{Name: args[0]})
		case 2:
			return errors.New("the claim needs a value after it")
		default:
			for _, value := range args[2:] {
				*target = append(*target, identity.AgentMapping{Name: args[0], Claim: args[1], Value: value})
			}
		}
		return nil
	}}
}

func attributeClaim(issuer *identity.Issuer) option {
	return option{usage: "NAME CLAIM", least: 2, most: 2, parse: func(args []string) error {
		if issuer.AttributeClaims[args[0]] != "" {
			return fmt.Errorf("attribute %q is given twice", args[0])
		}
		issuer.AttributeClaims[args[0]] = args[1]
		return nil
	}}
}
