package refresh

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"hash"
	"net/url"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/firma-composio/caddy-firma/catalogs"
	"github.com/firma-composio/caddy-firma/internal/jsontree"
)

// errNoVersion is Composio's settled answer that it has no such listing, unlike a failure to ask.
var errNoVersion = errors.New("not served")

// Latest stands for the newest version of a toolkit.
const Latest = "latest"

const (
	pageSize = "200"
	maxPages = 1000
)

type page struct {
	Items      []item `json:"items"`
	NextCursor string `json:"next_cursor"`
	TotalItems int    `json:"total_items"`
}

type item struct {
	Slug        string   `json:"slug"`
	Description string   `json:"description"`
	Version     string   `json:"version"`
	Tags        []string `json:"tags"`
	Toolkit     struct {
		Slug string `json:"slug"`
	} `json:"toolkit"`
	Parameters jsontext.Value `json:"input_parameters"`
}

// listed is what Composio says about one tool.
type listed struct {
	description string
	tags        []string
	parameters  []string // the top-level names, sorted
	// digest is of the whole schema of the parameters, and shape of the schema without its prose.
	digest, shape string
}

// listing is a toolkit's tools at one version, by slug, and the lock that records them.
type listing struct {
	tools map[string]listed
	lock  *Lock
}

// list returns the whole listing or an error: a part of it would look as if tools had gone.
func (c *Client) list(ctx context.Context, toolkit, version string) (*listing, error) {
	query := url.Values{
		"toolkit_slug": {toolkit}, "toolkit_versions[" + toolkit + "]": {version},
		"include_deprecated": {"true"}, "limit": {pageSize},
	}
	l, cursors := &listing{map[string]listed{}, newLock(toolkit, version)}, map[string]bool{}
	for range maxPages {
		p, err := c.page(ctx, query)
		if err != nil {
			return nil, err
		}
		for _, item := range p.Items {
			item.Description = c.redact(item.Description)
			if err := l.add(item); err != nil {
				return nil, err
			}
		}
		c.Progress("%s %s: %d of %d tools", toolkit, version, len(l.tools), p.TotalItems)

		switch repeated := cursors[p.NextCursor]; {
		case p.NextCursor != "" && !repeated:
			cursors[p.NextCursor] = true
			query.Set("cursor", p.NextCursor)
		case len(l.tools) < p.TotalItems:
			return nil, fmt.Errorf("the listing ended after %d of %d tools", len(l.tools), p.TotalItems)
		case repeated && p.TotalItems == 0:
			return nil, errors.New("the listing repeats a page and gives no total, so it may be incomplete")
		case len(l.tools) == 0:
			return nil, fmt.Errorf("%w: the listing is empty", errNoVersion)
		default:
			return l, nil
		}
	}
	return nil, fmt.Errorf("the listing has more than %d pages", maxPages)
}

func (l *listing) add(item item) error {
	if err := catalogs.CheckSlug(item.Slug); err != nil {
		return err
	}
	if item.Toolkit.Slug != l.lock.Toolkit {
		return fmt.Errorf("%s belongs to toolkit %q", item.Slug, item.Toolkit.Slug)
	}
	if l.lock.Version == Latest {
		// Any one version will do, but a release in the middle of the listing must not mix two.
		l.lock.Version = item.Version
	}
	if item.Version != l.lock.Version || catalogs.CheckVersion(item.Version) != nil {
		return fmt.Errorf("%w: %s is at version %q", errNoVersion, item.Slug, item.Version)
	}
	// Descriptions are digested too, since Composio declares aliases nowhere else.
	if item.Parameters.Kind() != '{' || item.Parameters.Canonicalize() != nil {
		return fmt.Errorf("%s has no input_parameters", item.Slug)
	}
	schema, err := jsontree.Parse(item.Parameters)
	if err != nil {
		return fmt.Errorf("%s: %w", item.Slug, err)
	}
	sum := sha256.Sum256(item.Parameters)
	shape := sha256.New()
	hashShape(shape, schema, false)
	tool := listed{
		description: item.Description, tags: item.Tags,
		digest: hex.EncodeToString(sum[:16]), shape: hex.EncodeToString(shape.Sum(nil)[:16]),
	}
	for name := range schema.Get("properties").Members() {
		tool.parameters = append(tool.parameters, string(name))
	}
	slices.Sort(tool.parameters)
	if earlier, twice := l.tools[item.Slug]; twice && earlier.digest != tool.digest {
		return fmt.Errorf("%s is listed twice, with different parameters", item.Slug)
	}
	l.tools[item.Slug] = tool
	l.lock.Tools[item.Slug], l.lock.Shapes[item.Slug] = tool.digest, tool.shape
	return nil
}

var proseKeywords = []string{"description", "title", "examples", "example"}

// hashShape hashes a canonical schema without its prose. Under "properties" the keys are names, not keywords.
func hashShape(h hash.Hash, v jsontree.Value, areNames bool) {
	if v.Kind() < jsontree.Array {
		fmt.Fprintf(h, "%s,", v.Raw())
		return
	}
	fmt.Fprintf(h, "%c", v.Raw()[0])
	for element := range v.Elements() {
		hashShape(h, element, false)
	}
	for key, member := range v.Members() {
		if areNames || !slices.Contains(proseKeywords, string(key)) {
			fmt.Fprintf(h, "%q:", key)
			hashShape(h, member, !areNames && string(key) == "properties")
		}
	}
	fmt.Fprint(h, ";")
}
