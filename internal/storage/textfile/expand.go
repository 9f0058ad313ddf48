package textfile

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// File is a file's text, and its name from the folder that it was looked for in.
type File struct {
	Name, Text string
}

// NoMatchError is a glob or a folder that has no file with the ending.
type NoMatchError struct{ pattern, ending string }

func (e NoMatchError) Error() string { return e.pattern + " matches no " + e.ending + " file" }

// Expand reads a file, a glob, or a folder's files with that ending at any depth, in name order.
// A relative pattern starts at base.
func Expand(base, pattern, ending string) (found []File, err error) {
	named := pattern
	if !filepath.IsAbs(pattern) {
		named = filepath.Join(base, pattern)
	}
	matches := []string{named}
	if _, err := os.Stat(matches[0]); err != nil {
		if !strings.ContainsAny(pattern, "*?[") {
			return nil, err
		}
		if !filepath.IsAbs(pattern) {
			matches[0] = filepath.Join(globEscaper.Replace(base), pattern)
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
			isHidden := err == nil && strings.HasPrefix(entry.Name(), ".") &&
				filepath.Clean(path) != filepath.Clean(named)
			switch {
			case err != nil:
				return err
			case isHidden && entry.IsDir():
				return filepath.SkipDir
			case isHidden, entry.IsDir(), path != match && !strings.HasSuffix(strings.ToLower(path), ending):
				return nil
			}
			text, err := Read(path)
			found = append(found, File{displayName(base, path), string(text)})
			return err
		})
		if err != nil {
			return nil, err
		}
	}
	if len(found) == 0 {
		return nil, NoMatchError{pattern, ending}
	}
	return found, nil
}

var globEscaper = strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`)

// displayName is the same wherever the program was started from.
func displayName(base, path string) string {
	base, _ = filepath.Abs(base)
	path, _ = filepath.Abs(path)
	if relative, err := filepath.Rel(base, path); err == nil && filepath.IsLocal(relative) {
		return filepath.ToSlash(relative)
	}
	return path
}
