package caddyfile

import (
	"encoding/json"
	"fmt"

	"github.com/firma-composio/caddy-firma/catalogs"
	"github.com/firma-composio/caddy-firma/internal/pipeline/action"
	"github.com/firma-composio/caddy-firma/internal/pipeline/decode"
	"github.com/firma-composio/caddy-firma/internal/pipeline/inspect"
	"github.com/firma-composio/caddy-firma/internal/pipeline/learn"
	"github.com/firma-composio/caddy-firma/internal/policy"
	"github.com/firma-composio/caddy-firma/internal/proxy/hosts"
	"github.com/firma-composio/caddy-firma/internal/spelling"
	"github.com/firma-composio/caddy-firma/internal/storage/textfile"
	"github.com/firma-composio/caddy-firma/internal/upstream"
	"github.com/firma-composio/caddy-firma/modules/dispatch"
	"github.com/firma-composio/caddy-firma/modules/gate"
	"github.com/firma-composio/caddy-firma/policies"
)

// options lists every line of firma_composio.
func (c *composio) options() options {
	checkAddress := func(address string) (*upstream.Guard, error) { return upstream.NewGuard([]string{address}, nil) }
	return options{
		"mode":      choice("mode", gate.Modes, &c.gate.Mode),
		"profile":   choice("profile", policies.ProfileNames, &c.enforce.Profile),
		"policy":    c.policy(&c.enforce.Policies),
		"trial":     c.policy(&c.enforce.Trial),
		"time_zone": one("ZONE", c.setTimeZone),
		"catalog":   {usage: "FILE|GLOB|FOLDER [override]", least: 1, most: 2, repeatable: true, parse: c.addCatalogs},
		"inspector": c.guest("firma.inspectors", "inspector", func(module json.RawMessage) {
			c.enforce.InspectorsRaw = append(c.enforce.InspectorsRaw, module)
		}).repeated(),
		"home": list("DOMAIN", &c.enforce.Home, func(name string) (learn.Home, error) {
			return learn.ParseHome(name)
		}),
		"redact": list("FINDING", &c.dispatch.Redact, func(name string) (inspect.Kinds, error) {
			return inspect.ParseKinds(name)
		}),

		"api_key":          value("{env.NAME}", &c.dispatch.APIKey, c.apiKey),
		"agent":            c.agent(),
		"issuer":           c.issuer(),
		"require_identity": flag(&c.proxy.RequireIdentity),
		"allow_tcp_admin":  flag(&c.proxy.AllowTCPAdmin),

		"tools":           choice("value", catalogs.ToolsValues, &c.decode.Tools),
		"workbench":       one("off", c.setWorkbench),
		"allow_fields":    list("FIELD", &c.decode.AllowFields, anyWord),
		"mcp_server_urls": flag(&c.decode.MCPServerURLs),

		"protected_hosts": list("HOST", &c.proxy.ProtectedHosts, hosts.ParsePattern),
		"intercept_hosts": list("HOST", &c.proxy.InterceptHosts, hosts.ParsePattern),
		"bypass_hosts":    list("HOST", &c.proxy.BypassHosts, hosts.ParsePattern),
		"intercept":       one("on|off", c.setIntercept),
		"map":             {usage: "METHOD HOST PATH CLASS", least: 4, most: 4, repeatable: true, parse: c.addMap},

		"allow_addresses":   list("ADDRESS[:PORT]|CIDR", &c.dispatch.AllowAddresses, checkAddress),
		"parent_proxy":      value("URL", &c.dispatch.ParentProxy, c.secretURL),
		"hand_over_tunnels": flag(&c.dispatch.HandOverTunnels),
		"upstream":          c.upstream(),

		"audit":     c.auditLog(),
		"state":     c.state(),
		"store":     c.guest("firma.state", "module", func(module json.RawMessage) { c.gate.StoreRaw = module }),
		"tables":    group(c.tables()),
		"approvals": group(c.approvals()),

		"max_body":     c.limit(size(&c.decode.MaxBody)),
		"max_buffered": c.limit(size(&c.decode.MaxBuffered)),
		"max_depth":    c.limit(count(&c.decode.MaxDepth)),

		"max_connections": count(&c.proxy.MaxConnections),
		"max_requests":    count(&c.proxy.MaxRequests),
		"max_refusals":    count(&c.proxy.MaxRefusals),
		"timeouts": group(options{
			"handshake": duration(&c.proxy.HandshakeTimeout),
			"header":    duration(&c.proxy.HeaderTimeout),
			"stall":     duration(&c.proxy.StallTimeout),
			"upstream":  duration(&c.dispatch.UpstreamTimeout),
			"drain":     duration(&c.proxy.DrainTimeout),
		}),
	}
}

func (c *composio) setTimeZone(name string) error {
	c.enforce.TimeZone = name
	_, err := policy.LoadZone(name)
	return err
}

func (c *composio) policy(sources *[]policy.Source) option {
	return each("FILE|GLOB|FOLDER", func(pattern string) (err error) {
		*sources, err = policy.AppendSources(*sources, c.base(), pattern)
		return err
	})
}

func (c *composio) addCatalogs(args []string) error {
	override := len(args) == 2
	if override && args[1] != "override" {
		return spelling.Unknown("word", args[1], []string{"override"})
	}
	found, err := textfile.Expand(c.base(), args[0], ".json")
	for _, f := range found {
		c.decode.Catalogs = append(c.decode.Catalogs, catalogs.Source{Name: f.Name, Text: f.Text, Override: override})
	}
	return err
}

func (c *composio) setWorkbench(word string) error {
	if c.decode.WorkbenchOff = word == "off"; !c.decode.WorkbenchOff {
		return fmt.Errorf("%q is not off: leave the line out to keep each session as its client creates it", word)
	}
	return nil
}

func (c *composio) setIntercept(word string) error {
	c.proxy.InterceptOff = word == "off"
	return checkAmong("value", word, "on", "off")
}

func (c *composio) addMap(args []string) error {
	rule := hosts.MapRule{Method: args[0], Host: hosts.Pattern(args[1]), Path: args[2], Class: action.Class(args[3])}
	c.checkLast(func() error {
		rules, err := c.proxy.HostRules()
		if err == nil {
			_, err = decode.Mapping([]hosts.MapRule{rule}, rules)
		}
		return err
	})
	c.decode.Maps = append(c.decode.Maps, rule)
	_, err := hosts.NewMapping(c.decode.Maps)
	return err
}

// limit checks the size limits together, once all are read. The error names the first line at which they conflicted.
func (c *composio) limit(o option) option {
	conflict := func() error {
		_, err := c.decode.Budget()
		return err
	}
	o.check = func() error {
		if inConflict := conflict() != nil; inConflict {
			c.checkLast(conflict)
		}
		return nil
	}
	return o
}

func (c *composio) upstream() option {
	upstream := new(dispatch.Upstream)
	o := value("HOST:PORT", &upstream.Address, anyWord)
	o.block = options{"ca": value("FILE", &upstream.CA, c.read)}
	o.check = func() error {
		c.dispatch.Upstream = upstream
		_, err := upstream.Roots()
		return err
	}
	return o
}
