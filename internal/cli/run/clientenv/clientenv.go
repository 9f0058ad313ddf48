// Package clientenv makes the environment variables that send a program's traffic through the proxy.
package clientenv

import (
	"cmp"
	"maps"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/firma-composio/caddy-firma/internal/adminapi"
)

// The variables that this package gives a meaning.
const (
	// KeyVariable is where Composio's SDKs find their key. A governed program finds Placeholder there.
	KeyVariable = "COMPOSIO_API_KEY"
	Placeholder = "firma-placeholder-not-a-key"
	// CoverageVariable holds the proxy's adminapi.Coverage at the time the variables were made.
	CoverageVariable = "FIRMA_COVERAGE"
)

// OtherKeyVariables hold Composio credentials that the proxy does not inject.
var OtherKeyVariables = []string{"COMPOSIO_ORG_API_KEY", "COMPOSIO_USER_API_KEY"}

// proxyVariables includes npm's, which outrank the others for it.
var proxyVariables = []string{
	"HTTPS_PROXY", "https_proxy", "HTTP_PROXY", "http_proxy",
	"ALL_PROXY", "all_proxy", "npm_config_proxy", "npm_config_https_proxy",
}

// bundleVariables replace a runtime's roots, whereas NODE_EXTRA_CA_CERTS adds to them.
var bundleVariables = []string{"SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "GIT_SSL_CAINFO", "DENO_CERT"}

// Options are what the variables are made from, besides this process's environment.
type Options struct {
	Status adminapi.Status
	// Proxy has the credential in it.
	Proxy *url.URL
	// NoProxy lists the hosts that are reached directly.
	NoProxy []string
	// Dir is where the certificate bundles and Node's preload are written.
	Dir string
	// InContainer says that the client has Dir at ContainerDir, and none of this machine's other files.
	InContainer bool
}

// ContainerDir is where a container is expected to have Options.Dir.
const ContainerDir = "/etc/firma"

// Variables writes the files that the variables name, and returns the variables.
func Variables(o Options) (map[string]string, error) {
	trusted := []string{systemBundle()}
	for _, name := range bundleVariables {
		trusted = append(trusted, os.Getenv(name))
	}
	all, err1 := store(o.Dir, "roots-%x.pem", bundle(o.Status.RootCertificate, trusted...))
	extra, err2 := store(o.Dir, "roots-%x.pem", bundle(o.Status.RootCertificate, os.Getenv("NODE_EXTRA_CA_CERTS")))
	script, err3 := store(o.Dir, "preload-%x.cjs", preload)
	if err := cmp.Or(err1, err2, err3); err != nil {
		return nil, err
	}
	nodeOptions := os.Getenv("NODE_OPTIONS")
	if o.InContainer {
		nodeOptions = ""
		for _, file := range []*string{&all, &extra, &script} {
			*file = ContainerDir + "/" + filepath.Base(*file)
		}
	}
	require := `--require "` + strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(script) + `"`
	variables := map[string]string{
		CoverageVariable:      string(o.Status.Coverage),
		"NO_PROXY":            strings.Join(o.NoProxy, ","),
		"no_proxy":            strings.Join(o.NoProxy, ","),
		"NODE_USE_ENV_PROXY":  "1",
		"NODE_EXTRA_CA_CERTS": extra,
		"NODE_OPTIONS": strings.TrimSpace(
			require + " " + strings.TrimSpace(strings.ReplaceAll(nodeOptions, require, ""))),
	}
	for _, name := range proxyVariables {
		variables[name] = o.Proxy.String()
	}
	for _, name := range bundleVariables {
		variables[name] = all
	}
	maps.Copy(variables, sdkVariables(o.Status, Placeholder))
	return variables, nil
}

// Environ returns this process's environment without the withheld variables, and with the given ones.
func Environ(withheld []string, variables map[string]string) []string {
	env := slices.DeleteFunc(os.Environ(), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		_, replaced := variables[name]
		return replaced || slices.Contains(withheld, name)
	})
	for name, value := range variables {
		env = append(env, name+"="+value)
	}
	return env
}
