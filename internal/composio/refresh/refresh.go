// Package refresh keeps catalog files in step with Composio's tool listing, and compares them.
// It never classifies a tool: it keeps a decision or a built-in label, or hands the tool back for review.
package refresh

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"

	"github.com/firma-composio/caddy-firma/catalogs"
)

// Report says what a refresh did. Its lists hold sorted slugs.
type Report struct {
	File    string `json:"file"`
	Toolkit string `json:"toolkit"`
	Version string `json:"version"`
	// Earlier names the catalog whose decisions were carried over, if any.
	Earlier        string `json:"earlier,omitempty"`
	EarlierVersion string `json:"earlier_version,omitempty"`
	// Kept counts the decisions that still stand.
	Kept int `json:"kept"`
	// Labelled counts the tools that were given their built-in label.
	Labelled int `json:"labelled"`
	// Flagged tools have a class that deserves another look.
	Flagged []string `json:"flagged"`
	// New tools were not in the earlier catalog, and have no built-in label.
	New []string `json:"new"`
	// Changed tools take other parameters than they did.
	Changed []string `json:"changed"`
	// Unverified tools may have changed: their earlier parameters are not known.
	Unverified []string `json:"unverified"`
	// Gone tools are no longer listed.
	Gone []string `json:"gone"`
	// Waiting tools were unclassified already.
	Waiting []string `json:"waiting"`
}

// Refresh pins the catalog at path to a version, or to the Latest. Nothing is written unless the whole listing arrives.
func (c *Client) Refresh(ctx context.Context, path, toolkit, version string) (*Report, error) {
	if err := catalogs.CheckToolkit(toolkit); err != nil {
		return nil, err
	}
	if err := catalogs.CheckVersion(version); err != nil && version != Latest {
		return nil, err
	}
	before, _ := os.ReadFile(path) // a failure that matters recurs in openEarlier
	earlier, err := openEarlier(path, toolkit)
	if err != nil {
		return nil, err
	}
	labels, err := orEmpty(OpenUnpinned(toolkit))
	if err != nil {
		return nil, err
	}
	listing, err := c.list(ctx, toolkit, version)
	if err != nil {
		return nil, c.listingError(toolkit, version, err)
	}
	version, tools := listing.lock.Version, listing.tools
	basis, err := c.basis(ctx, earlier, listing)
	if err != nil {
		return nil, err
	}

	report := &Report{
		File: path, Toolkit: toolkit, Version: version, Earlier: earlier.Name, EarlierVersion: basis.Version,
	}
	file := catalogs.File{
		Format: catalogs.Format, Toolkit: toolkit, Version: version,
		Note: earlier.Note, Tools: map[string]*catalogs.Entry{},
	}
	for _, slug := range sortedKeys(earlier.Tools, tools) {
		if entry := earlier.Tools[slug]; entry != nil {
			file.Tools[slug] = report.carryOver(slug, entry, basis, tools[slug])
		} else {
			file.Tools[slug] = report.add(slug, labels.Tools[slug], tools[slug])
		}
	}
	if report.Labelled > 0 {
		file.Note = cmp.Or(file.Note, labels.Note)
	}
	if now, _ := os.ReadFile(path); !bytes.Equal(now, before) {
		return nil, fmt.Errorf("%s was edited during the refresh, and is left as it is: refresh again", path)
	}
	return report, save(path, &file, listing.lock)
}

// listingError flattens its cause, which may quote the server, to be sure that the key is not in it.
func (c *Client) listingError(toolkit, version string, cause error) error {
	return fmt.Errorf("listing %s %s: %s; no file was changed", toolkit, version, c.redact(cause.Error()))
}

// openEarlier returns the operator's catalog, else the pinned built-in one, else an empty one.
func openEarlier(path, toolkit string) (*Pair, error) {
	pair, err := Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return orEmpty(openBuiltin(".", toolkit))
	}
	if err == nil && pair.Toolkit != toolkit {
		return nil, fmt.Errorf("%s is the catalog of %q, not %q", path, pair.Toolkit, toolkit)
	}
	return pair, err
}

func orEmpty(pair *Pair, err error) (*Pair, error) {
	if errors.Is(err, fs.ErrNotExist) {
		return new(Pair), nil
	}
	return pair, err
}

// basis returns the version that the earlier decisions were checked against, and what is known of its
// parameters. Where the lock does not say enough, that version is listed, if Composio still serves it.
func (c *Client) basis(ctx context.Context, earlier *Pair, current *listing) (*Lock, error) {
	basis := newLock(earlier.Toolkit, earlier.Version)
	// The lock outranks the catalog's own pin, which anyone may have edited.
	if lock := earlier.Lock; lock != nil && lock.Toolkit == earlier.Toolkit {
		basis.Version = lock.Version
		maps.Copy(basis.Tools, lock.Tools)
		maps.Copy(basis.Shapes, lock.Shapes)
	}
	lacking := false
	for slug, entry := range earlier.Tools {
		now, listed := current.tools[slug]
		lacking = lacking || listed && entry.Class != "" && basis.Tools[slug] != now.digest && basis.Shapes[slug] == ""
	}
	if !lacking {
		return basis, nil
	}
	old := current
	if basis.Version != current.lock.Version {
		var err error
		if old, err = c.list(ctx, basis.Toolkit, basis.Version); errors.Is(err, errNoVersion) {
			return basis, nil
		} else if err != nil {
			return nil, c.listingError(basis.Toolkit, basis.Version, err)
		}
	}
	for slug, tool := range old.tools {
		if known := basis.Tools[slug]; known == "" || known == tool.digest {
			basis.Tools[slug], basis.Shapes[slug] = tool.digest, tool.shape
		}
	}
	return basis, nil
}
