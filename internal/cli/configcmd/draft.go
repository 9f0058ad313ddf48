package configcmd

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/caddyserver/caddy/v2/caddyconfig/caddyfile"

	"github.com/firma-composio/caddy-firma/internal/cli/project"
)

// draft is a Caddyfile to which lines are added. No byte that it had is changed.
type draft struct {
	path, text string
	// loaded is nil until the text has a proxy.
	loaded       *project.Project
	added, notes []string
}

func (d *draft) load(text string) error {
	loaded, err := project.Parse(d.path, []byte(text))
	if err == nil || errors.Is(err, project.ErrNoProxy) {
		d.text, d.loaded = text, loaded
		return nil
	}
	return err
}

// add takes an edited text if it is a valid Caddyfile. An edit that found no place returns the text as it was.
func (d *draft) add(what, edited string) {
	if edited == d.text || d.load(edited) != nil {
		d.notes = append(d.notes,
			fmt.Sprintf("%s has no place where %s could safely go: add it yourself", d.path, what))
	} else {
		d.added = append(d.added, what)
	}
}

// native gives new lines the file's line ending.
func (d *draft) native(lines string) string {
	if strings.Contains(d.text, "\r\n") {
		return strings.ReplaceAll(lines, "\n", "\r\n")
	}
	return lines
}

func (d *draft) tokens() []caddyfile.Token {
	tokens, _ := caddyfile.Tokenize([]byte(d.text), d.path) // the text has been loaded
	return tokens
}

// withSite appends a site block.
func (d *draft) withSite(site string) string {
	switch {
	case strings.TrimPrefix(d.text, "\ufeff") == "":
	case strings.HasSuffix(d.text, "\n"):
		site = "\n" + site
	default:
		site = "\n\n" + site
	}
	return d.text + d.native(site)
}

// withGlobal adds lines to the global options, which must be a file's first block.
func (d *draft) withGlobal(lines string) string {
	if tokens := d.tokens(); len(tokens) > 0 && tokens[0].Text == "{" {
		return d.withinBlock(tokens, 0, lines)
	}
	rest := strings.TrimPrefix(d.text, "\ufeff")
	block := "{\n" + indent(lines, "\t") + "}\n"
	if rest != "" {
		block += "\n"
	}
	return d.text[:len(d.text)-len(rest)] + d.native(block) + rest
}

// withOption adds lines to the first firma_composio, and gives it a block if it has none.
func (d *draft) withOption(lines string) string {
	tokens, previous := d.tokens(), 0
	at := slices.IndexFunc(tokens, func(t caddyfile.Token) bool {
		isFirst := t.Line != previous // an order option has the name in the middle of its line
		previous = t.Line
		return isFirst && t.Text == "firma_composio"
	})
	switch {
	case at < 0:
		return d.text
	case at+1 < len(tokens) && tokens[at+1].Text == "{":
		return d.withinBlock(tokens, at+1, lines)
	}
	before, line, after := d.split(tokens[at].Line)
	margin, content := marginOf(line), strings.TrimRight(line, "\r\n")
	content, ending := strings.Replace(content, "firma_composio", "firma_composio {", 1), line[len(content):]
	return before + content + d.native("\n"+indent(lines, margin+"\t")+margin+"}") + ending + after
}

// withinBlock adds lines at the end of the block that a token opens.
func (d *draft) withinBlock(tokens []caddyfile.Token, open int, lines string) string {
	depth := 0
	for i := open; i < len(tokens); i++ {
		if !tokens[i].Quoted() {
			depth += map[string]int{"{": 1, "}": -1}[tokens[i].Text]
		}
		if depth > 0 {
			continue
		}
		if tokens[i-1].Line == tokens[i].Line {
			break
		}
		before, line, after := d.split(tokens[i].Line)
		margin := marginOf(line) + "\t"
		if i > open+1 {
			_, first, _ := d.split(tokens[open+1].Line)
			margin, lines = marginOf(first), "\n"+lines
		}
		return before + d.native(indent(lines, margin)) + line + after
	}
	return d.text
}

func (d *draft) split(number int) (before, line, after string) {
	lines := strings.SplitAfter(d.text, "\n")
	return strings.Join(lines[:number-1], ""), lines[number-1], strings.Join(lines[number:], "")
}

func marginOf(line string) string { return line[:len(line)-len(strings.TrimLeft(line, " \t"))] }
