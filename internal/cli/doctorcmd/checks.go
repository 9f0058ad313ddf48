package doctorcmd

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/firma-composio/caddy-firma/catalogs"
	"github.com/firma-composio/caddy-firma/internal/adminapi"
	"github.com/firma-composio/caddy-firma/internal/cli/project"
	"github.com/firma-composio/caddy-firma/internal/cli/run/clientenv"
	"github.com/firma-composio/caddy-firma/internal/cli/run/launch"
	"github.com/firma-composio/caddy-firma/internal/composio"
	"github.com/firma-composio/caddy-firma/modules/app"
)

// examine asks for Composio by name only once it knows that a firma proxy will answer in its place.
func examine(ctx context.Context, p *project.Project) []check {
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	proxy, found := findProxy(ctx)
	checks := []check{found}
	var status *adminapi.Status
	if found.Result == passed {
		status = statusOf(ctx, p, proxy)
		checks = append(checks, checkCoverage(status))
	}
	if checks[len(checks)-1].Result == passed {
		checks = append(checks, checkInterception(ctx, proxy)...)
	}
	if checks[len(checks)-1].Result == passed {
		checks = append(checks, checkNode(ctx))
	}
	return append(checks, checkDetours(p), checkKey(p), checkPins(p, status))
}

// statusOf returns nil unless the project's proxy can be asked and is the one that the variables name.
func statusOf(ctx context.Context, p *project.Project, proxy *url.URL) *adminapi.Status {
	if p.Path == "" && p.Config.Admin == nil {
		return nil
	}
	status, err := p.Status(ctx)
	hasPort := func(address string) bool { return strings.HasSuffix(address, ":"+proxy.Port()) }
	if err != nil || !slices.ContainsFunc(status.Listen, hasPort) {
		return nil
	}
	return &status
}

func checkCoverage(status *adminapi.Status) check {
	const name = "enforcement"
	coverage := adminapi.Coverage(os.Getenv(clientenv.CoverageVariable))
	when := " (as of when these variables were made)"
	if status != nil {
		coverage, when = status.Coverage, ""
	}
	switch coverage {
	case adminapi.Enforced:
		return pass(name, "the proxy enforces its policy on all of Composio's hosts"+when)
	case adminapi.Monitored:
		return fail(name, "the proxy is in monitor mode, and sends what it would refuse"+when,
			"set `mode enforce` and reload")
	case adminapi.Bypassed:
		return fail(name, "the proxy lets a Composio host through unopened"+when,
			"remove it from bypass_hosts, or remove `intercept off`, and reload")
	}
	return fail(name, "the proxy's mode cannot be told from here", "name its config with --config, or "+useRun)
}

func checkDetours(p *project.Project) check {
	const name = "detours"
	if _, skipping := clientenv.InheritedNoProxy(p.Proxy.ProtectedHosts); len(skipping) > 0 {
		return fail(name, "NO_PROXY lets Composio traffic skip the proxy: "+strings.Join(skipping, ","),
			"remove that from NO_PROXY and no_proxy")
	}
	if base := os.Getenv("COMPOSIO_BASE_URL"); base != "" {
		rules, err1 := p.Proxy.HostRules()
		target, err2 := url.Parse(base)
		if cmp.Or(err1, err2) != nil || !rules.IsProtected(strings.ToLower(target.Hostname())) {
			return fail(name, "COMPOSIO_BASE_URL names a host whose calls are not decoded",
				"unset it, or add the host to protected_hosts")
		}
	}
	return pass(name, "neither NO_PROXY nor COMPOSIO_BASE_URL leads round the proxy")
}

func checkKey(p *project.Project) check {
	const name = "key"
	for _, variable := range append([]string{clientenv.KeyVariable}, clientenv.OtherKeyVariables...) {
		if value := os.Getenv(variable); value != "" && value != clientenv.Placeholder {
			return fail(name, variable+" looks like a real key, with which a client could skip the proxy",
				"give the key to the proxy alone: "+useRun)
		}
	}
	if files := launch.FindSecrets(p).KeyFiles; len(files) > 0 {
		return warn(name, "a Composio key can be read in "+strings.Join(files, " and "),
			"move it out, or use `caddy firma run --sandbox`")
	}
	return pass(name, "no Composio key is in the environment")
}

func checkPins(p *project.Project, status *adminapi.Status) check {
	const name = "pins"
	var catalog adminapi.Catalog
	if status != nil {
		catalog = status.Catalog
	} else if set, err := p.Decode.Load(); err != nil {
		return fail(name, err.Error(), "")
	} else {
		catalog = app.DescribeCatalog(set, new(composio.Deprecations))
	}
	var wrong, ending []string
	for _, pin := range catalog.Pins {
		if os.Getenv(pin.Variable) != pin.Version {
			wrong = append(wrong, pin.Variable+"="+pin.Version)
		}
		if pin.Warning != "" {
			ending = append(ending, pin.Warning)
		}
	}
	switch anyVersion := catalog.Tools == catalogs.ToolsKnown || catalog.Tools == catalogs.ToolsAny; {
	case len(wrong) > 0 && !anyVersion:
		const detail = "%d of %d toolkits are not pinned, so direct calls to them are refused"
		return fail(name, fmt.Sprintf(detail, len(wrong), len(catalog.Pins)), "set "+strings.Join(wrong, " "))
	case len(ending) > 0:
		return warn(name, strings.Join(ending, "; "), "")
	case anyVersion:
		return pass(name, "tools "+catalog.Tools+" admits every version")
	}
	return pass(name, fmt.Sprintf("all %d toolkits are pinned", len(catalog.Pins)))
}
