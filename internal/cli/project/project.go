// Package project reads a proxy's config the way the proxy does, without
// starting it, so that commands judge by the same engine and find its keys.
package project

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/caddyconfig"
	"github.com/caddyserver/certmagic"
	"github.com/spf13/cobra"

	"github.com/firma-composio/caddy-firma/catalogs"
	"github.com/firma-composio/caddy-firma/internal/pipeline"
	"github.com/firma-composio/caddy-firma/internal/storage/textfile"
	auditmodule "github.com/firma-composio/caddy-firma/modules/audit"
	decodemodule "github.com/firma-composio/caddy-firma/modules/decode"
	dispatchmodule "github.com/firma-composio/caddy-firma/modules/dispatch"
	enforcemodule "github.com/firma-composio/caddy-firma/modules/enforce"
	gatemodule "github.com/firma-composio/caddy-firma/modules/gate"
	proxymodule "github.com/firma-composio/caddy-firma/modules/proxy"
)

// ConfigFlag is the flag, on every command, that names the config.
const ConfigFlag = "config"

// DefaultPath is the config that is used when none is named.
const DefaultPath = "Caddyfile"

// Project is a config's first proxy, unprovisioned: its secrets are still placeholders.
// Without a config file, it is the proxy that run starts:
// tools any, workbench off, and other options at their defaults.
type Project struct {
	// Path is empty when there is no config file.
	Path string
	// JSON is the whole config, adapted.
	JSON   []byte
	Config caddy.Config
	// Document is JSON decoded. Edits to it change no other field.
	Document Object
	// Listen is where the proxy listens, as Caddy network addresses.
	Listen []string
	// Bearer, when set, is the approver's credential for the admin API.
	Bearer string

	Proxy    proxymodule.Handler
	Decode   decodemodule.Handler
	Enforce  enforcemodule.Handler
	Gate     gatemodule.Handler
	Audit    auditmodule.Handler
	Dispatch dispatchmodule.Handler
}

// AsWritten returns the project that a command is run for: that of --config, of
// FIRMA_CONFIG, or of the Caddyfile in the working folder, or else the defaults.
func AsWritten(cmd *cobra.Command) (*Project, error) {
	if named := namedConfig(cmd); named != "" {
		return Load(named)
	}
	if _, err := os.Stat(DefaultPath); errors.Is(err, fs.ErrNotExist) {
		p := new(Project)
		p.Decode.Tools, p.Decode.WorkbenchOff = catalogs.ToolsAny, true
		return p, nil
	}
	return Load(DefaultPath)
}

// ErrNoProxy means that a config is valid and has no proxy in it.
var ErrNoProxy = errors.New("it has no firma_composio")

// IsJSON reports whether a config's name says that it is Caddy JSON.
func IsJSON(path string) bool { return strings.EqualFold(filepath.Ext(path), ".json") }

// Load reads a Caddyfile, or Caddy JSON if the name ends in .json.
func Load(path string) (*Project, error) {
	text, err := textfile.Read(path)
	if err != nil {
		return nil, err
	}
	p, err := Parse(path, text)
	if errors.Is(err, ErrNoProxy) && !IsJSON(path) {
		err = fmt.Errorf("%w; `caddy firma config` adds one", err)
	}
	return p, err
}

// Parse is Load for a text that need not be on disk.
func Parse(path string, text []byte) (p *Project, err error) {
	p = &Project{Path: path, JSON: text}
	if len(bytes.TrimSpace(text)) == 0 {
		return nil, fmt.Errorf("%s: %w", path, ErrNoProxy) // Caddy's own error is a bare EOF
	}
	if !IsJSON(path) {
		adapter := caddyconfig.GetAdapter("caddyfile")
		if p.JSON, _, err = adapter.Adapt(text, map[string]any{"filename": path}); err != nil {
			return nil, err
		}
	}
	if err := p.parse(); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return p, nil
}

func (p *Project) parse() (err error) {
	if err := json.Unmarshal(p.JSON, &p.Config); err != nil {
		return err
	}
	if p.Document, err = parseObject(p.JSON); err != nil {
		return err
	}
	proxy, server := p.Document.Handler(ProxyHandler)
	if proxy == nil {
		return ErrNoProxy
	}
	if err := errors.Join(convert(server["listen"], &p.Listen), convert(proxy, &p.Proxy)); err != nil {
		return err
	}
	if err := p.Proxy.CheckStack(); err != nil {
		return err
	}
	for i, stage := range []caddy.Module{&p.Decode, &p.Enforce, &p.Gate, &p.Audit, &p.Dispatch} {
		if err := json.Unmarshal(p.Proxy.StackRaw[i], stage); err != nil {
			return err
		}
	}
	return nil
}

// Engine returns the decoder and the rules that would serve traffic.
func (p *Project) Engine(ctx context.Context) (pipeline.Engine, error) {
	hosts, err := p.Proxy.HostRules()
	if err != nil {
		return pipeline.Engine{}, err
	}
	return p.Enforce.Engine(loader(ctx), hosts, p.Decode.Options)
}

// loader loads modules that last as long as the command.
func loader(ctx context.Context) caddy.Context {
	loader, _ := caddy.NewContext(caddy.Context{Context: ctx})
	return loader
}

// Storage returns where the proxy keeps its CA and keys.
func (p *Project) Storage(ctx context.Context) (certmagic.Storage, error) {
	if p.Config.StorageRaw == nil {
		return caddy.DefaultStorage, nil
	}
	module, err := loader(ctx).LoadModule(&caddy.Config{StorageRaw: p.Config.StorageRaw}, "StorageRaw")
	if err != nil {
		return nil, err
	}
	return module.(caddy.StorageConverter).CertMagicStorage()
}
