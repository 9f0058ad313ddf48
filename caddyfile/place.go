package caddyfile

import (
	"fmt"
	"path/filepath"

	"github.com/caddyserver/caddy/v2/caddyconfig/caddyfile"

	"github.com/firma-composio/caddy-firma/modules/app"
)

// lineOf returns a dispenser that stays where d is now, for an error that is found later.
func lineOf(d *caddyfile.Dispenser) *caddyfile.Dispenser {
	line := caddyfile.NewDispenser([]caddyfile.Token{d.Token()})
	line.Next()
	return line
}

// place records the line on which a word first stands. It leaves the
// folder out, so that a file gives the same JSON from wherever it is read.
func place(d *caddyfile.Dispenser, places app.Places, word string) {
	places.Add(word, fmt.Sprintf("%s:%d", filepath.Base(d.File()), d.Line()))
}

// checkedLast gives an option a check that needs the rest of the directive.
func (c *composio) checkedLast(o option, check func(args []string) error) option {
	parse := o.parse
	o.parse = func(args []string) error {
		line := lineOf(c.Dispenser)
		c.lastChecks = append(c.lastChecks, func() error {
			if err := check(args); err != nil {
				return line.WrapErr(err)
			}
			return nil
		})
		return parse(args)
	}
	return o
}
