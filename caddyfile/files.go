package caddyfile

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/caddyserver/caddy/v2/caddyconfig/caddyfile"

	"github.com/firma-composio/caddy-firma/internal/textfile"
)

// files reads what a directive names, relative to the file that it stands in.
// Their text goes into the JSON, so that a reload notices when only they have changed.
type files struct {
	d *caddyfile.Dispenser
}

type file struct {
	name, text string
}

func (f files) base() string { return filepath.Dir(f.d.File()) }

func (f files) resolve(path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(f.base(), path)
}

func (f files) absolute(path string) (string, error) { return filepath.Abs(f.resolve(path)) }

func (f files) text(path string) (string, error) {
	text, err := textfile.Read(f.resolve(path))
	return string(text), err
}

// expand reads a file, a glob, or a folder's files with that ending at any depth, in name order.
func (f files) expand(pattern, ending string) (found []file, err error) {
	matches := []string{f.resolve(pattern)}
	if _, err := os.Stat(matches[0]); err != nil {
		if !strings.ContainsAny(pattern, "*?[") {
			return nil, err
		}
		if !filepath.IsAbs(pattern) {
			matches[0] = filepath.Join(globEscaper.Replace(f.base()), pattern)
		}
		if matches, err = filepath.Glob(matches[0]); err != nil {
			return nil, fmt.Errorf("%s: %w", pattern, err)
		}
	}
	for _, match := range matches {
		if info, err := os.Stat(match); err == nil && info.IsDir() {
			match += string(filepath.Separator) // so that a link to a folder is followed
		}
		err := filepath.WalkDir(match, func(path string, entry fs.DirEntry, err error) error {
			// Hidden files are editors' and archivers' leavings, unless they were named outright.
			isHidden := err == nil && strings.HasPrefix(entry.Name(), ".") && filepath.Clean(path) != filepath.Clean(f.resolve(pattern))
			switch {
			case err != nil:
				return err
			case isHidden && entry.IsDir():
				return filepath.SkipDir
			case isHidden, entry.IsDir(), path != match && !strings.EqualFold(filepath.Ext(path), ending):
				return nil
			}
			text, err := textfile.Read(path)
			found = append(found, file{f.displayName(path), string(text)})
			return err
		})
		if err != nil {
			return nil, err
		}
	}
	if len(found) == 0 {
		return nil, fmt.Errorf("%s matches no %s file", pattern, ending)
	}
	return found, nil
}

var globEscaper = strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`)

// displayName is the same wherever Caddy was started from.
func (f files) displayName(path string) string {
	base, _ := filepath.Abs(f.base())
	path, _ = filepath.Abs(path)
	if relative, err := filepath.Rel(base, path); err == nil && filepath.IsLocal(relative) {
		return filepath.ToSlash(relative)
	}
	return path
}
