package refresh

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"net/url"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/firma-composio/caddy-firma/catalogs"
	"github.com/firma-composio/caddy-firma/internal/jsontree"
)

// errNoVersion is Composio's settled answer that it has no such listing, unlike a failure to ask.
var errNoVersion = errors.New("not served")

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
	digest      string
}

// listing is a toolkit's tools at one version, by slug.
type listing map[string]listed

// list returns the whole listing or an error: a part of it would look as if tools had gone.
func (c *Client) list(ctx context.Context, toolkit, version string) (listing, error) {
	query := url.Values{
		"toolkit_slug": {toolkit}, "toolkit_versions[" + toolkit + "]": {version},
		"include_deprecated": {"true"}, "limit": {pageSize},
	}
	tools, cursors := listing{}, map[string]bool{}
	for range maxPages {
		p, err := c.page(ctx, query)
		if err != nil {
			return nil, err
		}
		for _, item := range p.Items {
			item.Description = c.redact(item.Description)
			if err := tools.add(item, toolkit, version); err != nil {
				return nil, err
			}
		}
		c.Progress("%s %s: %d of %d tools", toolkit, version, len(tools), p.TotalItems)

		switch repeated := cursors[p.NextCursor]; {
		case p.NextCursor != "" && !repeated:
			cursors[p.NextCursor] = true
			query.Set("cursor", p.NextCursor)
		case len(tools) < p.TotalItems:
			return nil, fmt.Errorf("the listing ended after %d of %d tools", len(tools), p.TotalItems)
		case repeated && p.TotalItems == 0:
			return nil, errors.New("the listing repeats a page and gives no total, so it may be incomplete")
		case len(tools) == 0:
			return nil, fmt.Errorf("%w: the listing is empty", errNoVersion)
		default:
			return tools, nil
		}
	}
	return nil, fmt.Errorf("the listing has more than %d pages", maxPages)
}

func (l listing) add(item item, toolkit, version string) error {
	if err := catalogs.CheckSlug(item.Slug); err != nil {
		return err
	}
	if item.Toolkit.Slug != toolkit {
		return fmt.Errorf("%s belongs to toolkit %q", item.Slug, item.Toolkit.Slug)
	}
	if item.Version != version {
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
	tool := listed{description: item.Description, tags: item.Tags, digest: hex.EncodeToString(sum[:16])}
	for name := range schema.Get("properties").Members() {
		tool.parameters = append(tool.parameters, string(name))
	}
	slices.Sort(tool.parameters)
	if earlier, twice := l[item.Slug]; twice && earlier.digest != tool.digest {
		return fmt.Errorf("%s is listed twice, with different parameters", item.Slug)
	}
	l[item.Slug] = tool
	return nil
}

func (l listing) digests() map[string]string {
	digests := make(map[string]string, len(l))
	for slug, tool := range l {
		digests[slug] = tool.digest
	}
	return digests
}
