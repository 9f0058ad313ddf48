package caddyfile

import (
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/caddyconfig"
	"github.com/caddyserver/caddy/v2/caddyconfig/caddyfile"
	"github.com/caddyserver/caddy/v2/caddyconfig/httpcaddyfile"

	"github.com/firma-composio/caddy-firma/internal/storage/textfile"
	"github.com/firma-composio/caddy-firma/modules/app"
)

// directive is one of ours as it is being read. Its methods read the
// values that depend on where they stand: paths, secrets and guest modules.
type directive struct {
	httpcaddyfile.Helper
	places app.Places
}

// begin reads a directive's first line, which holds only its name. The advice is for one that has more.
func begin(h httpcaddyfile.Helper, advice string) (directive, error) {
	d := directive{h, app.Places{}}
	if d.Next(); d.CountRemainingArgs() > 0 {
		return d, d.Errf("%s takes no matcher or argument: %s", d.Val(), advice)
	}
	return d, nil
}

// place records the line on which a word first stands. It leaves the
// folder out, so that a file gives the same JSON from wherever it is read.
func (d directive) place(word string) {
	d.places.Add(word, fmt.Sprintf("%s:%d", filepath.Base(d.File()), d.Line()))
}

// base is where a relative path starts: the folder of the file that it stands in.
func (d directive) base() string { return filepath.Dir(d.File()) }

func (d directive) absolute(path string) (string, error) {
	if filepath.IsAbs(path) {
		return filepath.Clean(path), nil
	}
	return filepath.Abs(filepath.Join(d.base(), path))
}

func (d directive) folder(path string) (string, error) {
	if strings.Contains(path, "{env.") {
		return "", errors.New("a folder is resolved as the Caddyfile is read, so write {$NAME} rather than {env.NAME}")
	}
	return d.absolute(path)
}

// read returns a file's text. That goes into the JSON, so that a reload notices when only the file has changed.
func (d directive) read(path string) (string, error) {
	path, err := d.absolute(path)
	if err != nil {
		return "", err
	}
	text, err := textfile.Read(path)
	return string(text), err
}

// secret refuses a secret that Caddy would log before any of our modules could object.
func (d directive) secret(text string) (string, error) {
	switch {
	case app.IsPlaceholder(text):
		d.place(text)
	case d.Option("debug") != nil:
		return "", errors.New("with the debug option Caddy logs the whole config, this secret included: " +
			"write it as {env.NAME} or {file.PATH}")
	}
	return text, app.CheckUnmixed("the secret", text)
}

// secretURL is secret for a URL that may hold a password.
func (d directive) secretURL(text string) (string, error) {
	if !strings.Contains(text, "@") && !app.IsPlaceholder(text) {
		return text, nil
	}
	return d.secret(text)
}

func (d directive) apiKey(text string) (string, error) {
	d.place("api_key")
	return d.secret(text)
}

// guest is a line that names a module, which parses the rest of the line and its block.
func (d directive) guest(namespace, key string, add func(json.RawMessage)) option {
	return option{raw: func() error {
		if !d.NextArg() {
			return d.Errf("write it as `%s NAME ...`", d.Val())
		}
		name := d.Val()
		info, err := caddy.GetModule(namespace + "." + name)
		if err != nil {
			return d.WrapErr(err)
		}
		module := info.New()
		if syntax, ok := module.(caddyfile.Unmarshaler); ok {
			err = syntax.UnmarshalCaddyfile(d.NewFromNextSegment())
		} else if d.NextArg() { // a module without options, such as stdout, has no syntax
			err = d.ArgErr()
		}
		add(caddyconfig.JSONModuleObject(module, key, name, nil))
		return err
	}}
}
