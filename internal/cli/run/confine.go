package run

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/caddyconfig/caddyfile"
	"github.com/caddyserver/certmagic"

	"github.com/firma-composio/caddy-firma/internal/cli/project"
	"github.com/firma-composio/caddy-firma/internal/cli/run/clientenv"
	"github.com/firma-composio/caddy-firma/internal/cli/run/sandbox"
	"github.com/firma-composio/caddy-firma/internal/storage/textfile"
)

// confinement lists what the sandbox must keep from the command.
func (r *run) confinement() (sandbox.Spec, error) {
	served := r.access.project
	spec := sandbox.Spec{
		Proxy: r.access.address,
		Shown: []string{clientDir()}, Programs: clientenv.Runtimes, Read: r.read, Write: r.write,
		// Read-only even without a config, or the command could write one for the next run.
		Fixed:    []string{filepath.Dir(r.wanted.Project.Place()), r.wanted.Project.Place()},
		Hidden:   slices.Concat([]string{caddy.AppDataDir(), r.access.status.Audit.Folder}, r.wanted.Secrets.Files),
		Replaced: map[string][]byte{},
	}
	if !r.access.status.RequiresIdentity {
		return spec, errors.New("the sandboxed command could drop its token and hold every class: " +
			"add require_identity to the proxy's config")
	}

	storage, err := served.Storage(r.cmd.Context())
	if err != nil {
		return spec, err
	}
	if files, ok := storage.(*certmagic.FileStorage); ok {
		spec.Hidden = append(spec.Hidden, files.Path)
	}
	if served.Gate.UsesFolder() {
		state, err := served.Gate.State.Folder()
		if err != nil {
			return spec, err
		}
		spec.Hidden = append(spec.Hidden, state)
	}
	for _, issuer := range served.Proxy.Issuers {
		if issuer.TokenFile != "" {
			spec.Hidden = append(spec.Hidden, issuer.TokenFile)
		}
	}
	if admin, err := served.AdminAddress(); err == nil && admin.IsUnixNetwork() {
		// No socket can be reached from inside, but this one must not be removed.
		spec.Fixed = append(spec.Fixed, admin.Host)
	}
	for _, dir := range []string{caddy.AppConfigDir(), composioHome()} {
		if exists(dir) {
			spec.Hidden = append(spec.Hidden, dir)
		}
	}

	configs, err := r.guardSources(&spec)
	for _, path := range slices.Concat(configs, []string{".env", ".env.local"}) {
		if redacted, changed := r.wanted.Secrets.Redact(path); changed {
			spec.Replaced[path], spec.Fixed = redacted, append(spec.Fixed, path)
		}
	}
	return spec, err
}

// guardSources makes read-only every place that the next load would read, and returns the config's own files.
func (r *run) guardSources(spec *sandbox.Spec) (configs []string, err error) {
	path := r.wanted.Project.Path
	if path == "" {
		return nil, nil
	}
	configs = []string{path}
	if project.IsJSON(path) {
		return configs, nil // it has its policies and catalogs in it
	}
	text, err := textfile.Read(path)
	if err != nil {
		return nil, err
	}
	blocks, err := caddyfile.Parse(path, text)
	if err != nil {
		return nil, err
	}
	for _, block := range blocks {
		for _, segment := range block.Segments {
			guardArguments(spec, segment, "policy", "trial", "catalog", "ca")
			for _, token := range segment {
				if !slices.Contains(configs, token.File) {
					configs = append(configs, token.File)
				}
			}
		}
	}
	// Parsing has consumed the import lines, so those are looked for in each file as it is written.
	for _, config := range configs {
		text, _ := textfile.Read(config) // it was read a moment ago
		tokens, _ := caddyfile.Tokenize(text, config)
		guardArguments(spec, tokens, "import")
	}
	spec.Fixed = append(spec.Fixed, configs...)
	return configs, nil
}

// guardArguments makes read-only the files, folders and globs on the lines that begin with one of the options.
func guardArguments(spec *sandbox.Spec, tokens []caddyfile.Token, options ...string) {
	for d := caddyfile.NewDispenser(tokens); d.Next(); {
		option, base := d.Val(), filepath.Dir(d.File())
		args := d.RemainingArgs()
		if !slices.Contains(options, option) {
			continue
		}
		for _, pattern := range args {
			pattern = os.ExpandEnv(strings.ReplaceAll(pattern, "{$", "${"))
			guardPattern(spec, base, pattern)
		}
	}
}

func guardPattern(spec *sandbox.Spec, base, pattern string) {
	if filepath.IsAbs(pattern) {
		base = ""
	}
	path := filepath.Join(base, pattern)
	if wild := strings.IndexAny(pattern, "*?["); wild >= 0 && !exists(path) {
		dir, rest := filepath.Join(base, filepath.Dir(pattern[:wild]+"*")), pattern[wild:]
		if strings.Contains(rest, "/") || filepath.Ext(rest) == "" { // it can match in the folders below
			spec.Sealed = append(spec.Sealed, dir)
		} else {
			spec.Fixed = append(spec.Fixed, dir)
		}
	} else if info, err := os.Stat(path); err == nil && info.IsDir() {
		spec.Sealed = append(spec.Sealed, path)
	}
	// The files themselves may be links to somewhere else.
	for _, ending := range []string{".cedar", ".json"} {
		found, _ := textfile.Expand(base, pattern, ending) // a pattern matches one kind, and some words are no paths
		for _, file := range found {
			if !filepath.IsAbs(file.Name) {
				file.Name = filepath.Join(base, file.Name)
			}
			spec.Fixed = append(spec.Fixed, file.Name)
		}
	}
}
