package policy

import (
	"cmp"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"

	"github.com/cedar-policy/cedar-go/types"
	"golang.org/x/net/idna"

	"github.com/firma-composio/caddy-firma/catalogs"
	"github.com/firma-composio/caddy-firma/internal/pipeline/action"
	"github.com/firma-composio/caddy-firma/internal/spelling"
)

// The checks in this file refuse a literal that no request can hold. A forbid on one would silently do nothing.

func checkEntity(tools *catalogs.Set, uid types.EntityUID) error {
	switch id := string(uid.ID); uid.Type {
	case typeAgent:
		return blame(id, checkNoWildcard(id, "leave `principal` bare to match every agent"))
	case typeAction:
		return blame(id, checkAction(tools, id))
	case typeToolkit:
		return blame(id, tools.CheckNamedToolkit(id))
	case typeResource:
		if isHostResource(id) {
			return blame(id, checkHostResource(id))
		}
		return blame(id, checkToolResource(tools, id))
	default:
		valid := []types.EntityType{typeAgent, typeAction, typeResource, typeToolkit}
		if full := "Firma::" + uid.Type; slices.Contains(valid, full) {
			valid = []types.EntityType{full}
		}
		return blame(string(uid.Type), spelling.Unknown("entity type", string(uid.Type), valid))
	}
}

func checkAction(tools *catalogs.Set, id string) error {
	if groups[types.String(id)] != nil || action.Class(id).Valid() {
		return nil
	}
	if tool := tools.Named(strings.ToUpper(slugOf(id))); tool != nil {
		return fmt.Errorf("%q is a tool, and an action is a class: write `resource == %s::%q`",
			id, typeResource, tool.Resource)
	}
	if slices.Contains(tools.NamedToolkits(), id) {
		return fmt.Errorf("%q is a toolkit, and an action is a class: write `resource in %s::%q`", id, typeToolkit, id)
	}
	return spelling.Unknown("action", id, append([]action.Class{"read", "write", "delete"}, action.Classes...))
}

func slugOf(resource string) string { return resource[strings.LastIndexByte(resource, '/')+1:] }

func checkToolResource(tools *catalogs.Set, resource string) error {
	if tools.CanName(resource) {
		return nil
	}
	slug, toolkit := slugOf(resource), strings.TrimRight(strings.TrimPrefix(resource, action.Scheme), "/*")
	if slices.Contains(tools.NamedToolkits(), toolkit) {
		return fmt.Errorf("%q is not one tool, did you mean `resource in %s::%q`?", resource, typeToolkit, toolkit)
	}
	if action.Class(slug).Valid() {
		return fmt.Errorf("%q is a class, and a resource is a tool: write `action == %s::%q`", slug, typeAction, slug)
	}
	if err := tools.CheckPinned(slug); err != nil {
		return err
	}
	meant := cmp.Or(tools.Named(spelling.Likely(slug, tools.Slugs(tools.NamedToolkits()...))), tools.Resolve(slug))
	if meant == nil || !tools.CanName(meant.Resource) {
		return fmt.Errorf("unknown resource %q", resource)
	}
	return fmt.Errorf("unknown resource %q, did you mean %q?", resource, meant.Resource)
}

// isHostResource reports whether id is meant as a host, rather than as a tool.
func isHostResource(id string) bool {
	return !strings.HasPrefix(strings.ToLower(id), "composio:") && strings.ContainsAny(id, ".:")
}

// IsHostResource reports whether a rule can name resource as a tunnel or a mapped request.
func IsHostResource(resource string) bool {
	return isHostResource(resource) && checkHostResource(resource) == nil
}

func checkHostResource(resource string) error {
	host, _, mapped := strings.Cut(resource, "/")
	if bare, port, err := net.SplitHostPort(host); err == nil {
		if _, err := strconv.ParseUint(port, 10, 16); err == nil {
			return checkSpelling(resource, bare, domainSpelling(bare))
		}
	} else if mapped {
		return checkSpelling(resource, host, domainSpelling(host))
	}
	return fmt.Errorf("resource %q can never match: write host:port for a tunnel, or host/path for a mapped request",
		resource)
}

// placeholderSlugs are in no catalog, and a call can have them under `tools any`.
var placeholderSlugs = append([]string{catalogs.RawCallSlug}, catalogs.RemoteSlugs...)

func checkSlug(tools *catalogs.Set, slug string) error {
	if tools.Named(slug) == nil && (!tools.AdmitsUnknown() || !slices.Contains(placeholderSlugs, slug)) {
		return tools.UnknownTool(slug, tools.NamedToolkits()...)
	}
	return nil
}

func checkPriorClass(_ *catalogs.Set, text string) error {
	if class := action.Class(text); class == action.NetworkConnect {
		return fmt.Errorf("prior_action_classes never holds %q: tunnels are not remembered", text)
	} else if !class.Valid() {
		return spelling.Unknown("class", text, action.Classes)
	}
	return nil
}

func checkPriorResource(tools *catalogs.Set, text string) error {
	if isHostResource(text) {
		return fmt.Errorf("prior_resources never holds %q: only Composio actions are remembered", text)
	}
	return checkToolResource(tools, text)
}

func checkHost(_ *catalogs.Set, text string) error {
	return checkSpelling(text, text, domainSpelling(withoutPort(text)))
}

func checkDomain(_ *catalogs.Set, text string) error {
	return checkSpelling(text, text, domainSpelling(text[strings.LastIndexByte(text, '@')+1:]))
}

func checkRecipient(_ *catalogs.Set, text string) error {
	spelling := strings.ToLower(text)
	if at := strings.LastIndexByte(spelling, '@'); at > 0 {
		spelling = spelling[:at+1] + domainSpelling(spelling[at+1:])
	}
	return checkSpelling(text, text, spelling)
}

// lowerCaseWithout is the check for values that are in lower case, and never begin with the prefix.
func lowerCaseWithout(prefix string) func(*catalogs.Set, string) error {
	return func(_ *catalogs.Set, text string) error {
		return checkSpelling(text, text, strings.ToLower(strings.TrimPrefix(text, prefix)))
	}
}

// checkArguments refuses a path that none of the rule's tools takes. Any path
// passes if the rule names no tool, or one whose arguments are not all known.
func checkArguments(tools *catalogs.Set, r *Rule) error {
	var names []string
	slugs := r.Slugs()
	for _, slug := range slugs {
		tool := tools.Tool(slug)
		if tool == nil || tool.ArgumentNames() == nil {
			return nil
		}
		names = append(names, tool.ArgumentNames()...)
	}
	for _, o := range r.Operands {
		begins := func(name string) bool { return strings.HasPrefix(o.Path+".", name+".") }
		if slugs != nil && o.Origin == FromArguments && o.Path != "" && !slices.ContainsFunc(names, begins) {
			first, _, _ := strings.Cut(o.Path, ".")
			return badWord(o.Path, "%s: %w", strings.Join(slugs, ", "), spelling.Unknown("argument", first, names))
		}
	}
	return nil
}

// checkPattern refuses a `like` that the attribute can never match.
func checkPattern(tools *catalogs.Set, a *Attribute, pattern types.Pattern) error {
	matches := func(text string) bool { return pattern.Match(types.String(text)) }
	neverInHost := func(r rune) bool { return r >= 'A' && r <= 'Z' || r == '/' || r > '~' }
	switch written := string(pattern.MarshalCedar()); {
	case a == Toolkit && !slices.ContainsFunc(tools.NamedToolkits(), matches):
		return badWord(written, "no toolkit is like %s", written)
	case a.Origin == FromHost && strings.ContainsFunc(written, neverInHost):
		return badWord(written, "no host is like %s: hosts are bare names, in lower case and punycode", written)
	case a == Slug && (!tools.AdmitsUnknown() || !slices.ContainsFunc(placeholderSlugs, matches)):
		// A slug begins with its toolkit's name, so trying that toolkit first saves parsing the others.
		first, _, _ := strings.Cut(strings.ToLower(strings.Trim(written, `"*`)), "_")
		for tool := range tools.ToolsOf(append([]string{first}, tools.NamedToolkits()...)...) {
			if matches(tool.Slug) {
				return nil
			}
		}
		return badWord(written, "no tool is like %s", written)
	}
	return nil
}

func checkNoWildcard(literal, hint string) error {
	if strings.Contains(literal, "*") {
		return fmt.Errorf("%q can never match, as * is no wildcard here: %s", literal, hint)
	}
	return nil
}

// checkSpelling refuses a literal whose part is not written the way requests will have it.
func checkSpelling(literal, part, spelling string) error {
	if part != spelling {
		return fmt.Errorf("%q can never match, did you mean %q?", literal, strings.Replace(literal, part, spelling, 1))
	}
	return checkNoWildcard(part, "list each value, or match a host with `context.host like`")
}

func domainSpelling(domain string) string {
	domain = strings.TrimSuffix(domain, ".")
	if ascii, err := idna.Lookup.ToASCII(domain); err == nil {
		return ascii
	}
	return strings.ToLower(domain)
}
