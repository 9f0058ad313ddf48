package caddyfile

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/caddyconfig/caddyfile"
	"github.com/dustin/go-humanize"

	"github.com/firma-composio/caddy-firma/internal/spelling"
)

// An option is one kind of line in a block.
type option struct {
	// usage shows the line's arguments in errors.
	usage string
	// least and most bound the arguments; a negative most is no bound.
	least, most int
	repeatable  bool
	// parse gets the arguments, with the dispenser on the last of them. Errors get the file and line.
	parse func(args []string) error
	// block has the options of the block that may follow the arguments, and check runs after that block.
	block options
	check func() error
	// raw is for a line that reads its own tokens.
	raw func() error
}

func (o option) repeated() option {
	o.repeatable = true
	return o
}

type options map[string]option

// parseBlock reads the block that follows the dispenser's line, if there is one.
func parseBlock(d *caddyfile.Dispenser, known options) error {
	seen := map[string]bool{}
	for nesting := d.Nesting(); d.NextBlock(nesting); {
		name, line := d.Val(), lineOf(d)
		o, ok := known[name]
		switch {
		case !ok:
			return line.WrapErr(spelling.Unknown("option", name, slices.Sorted(maps.Keys(known))))
		case seen[name] && !o.repeatable:
			return line.Errf("%s is given twice", name)
		}
		seen[name] = true
		if err := o.read(d, line, name); err != nil {
			return err
		}
	}
	return nil
}

// lineOf returns a dispenser that stays where d is now, for an error that is found later.
func lineOf(d *caddyfile.Dispenser) *caddyfile.Dispenser {
	line := caddyfile.NewDispenser([]caddyfile.Token{d.Token()})
	line.Next()
	return line
}

func (o option) read(d, line *caddyfile.Dispenser, name string) error {
	if o.raw != nil {
		return o.raw()
	}
	args := d.RemainingArgs()
	if len(args) < o.least || o.most >= 0 && len(args) > o.most {
		return line.Errf("write it as `%s`", strings.TrimSpace(name+" "+o.usage))
	}
	// An unset {$VARIABLE} leaves an empty argument, which must not read as "no restriction".
	if slices.Contains(args, "") {
		return line.Errf("%s has an empty argument", name)
	}
	if err := o.parse(args); err != nil {
		return line.Errf("%s: %w", name, err)
	}
	if err := parseBlock(d, o.block); err != nil {
		return err
	}
	if o.check != nil {
		if err := o.check(); err != nil {
			return line.Errf("%s: %w", name, err)
		}
	}
	return nil
}

func flag(target *bool) option {
	return option{parse: func([]string) error {
		*target = true
		return nil
	}}
}

func one(usage string, parse func(string) error) option {
	return option{usage: usage, least: 1, most: 1, parse: func(args []string) error { return parse(args[0]) }}
}

// value sets target to what parse makes of the one argument.
func value[T any](usage string, target *T, parse func(string) (T, error)) option {
	return one(usage, func(arg string) (err error) {
		*target, err = parse(arg)
		return err
	})
}

func choice(kind string, valid []string, target *string) option {
	return value("NAME", target, func(word string) (string, error) { return word, checkAmong(kind, word, valid...) })
}

func checkAmong(kind, word string, valid ...string) error {
	if !slices.Contains(valid, word) {
		return spelling.Unknown(kind, word, valid)
	}
	return nil
}

// each gives add every argument, of any number of lines.
func each(usage string, add func(string) error) option {
	return option{usage: usage + "...", least: 1, most: -1, repeatable: true, parse: func(args []string) error {
		for _, arg := range args {
			if err := add(arg); err != nil {
				return err
			}
		}
		return nil
	}}
}

// list appends its arguments to target as they are written. Each must pass check.
func list[T any](usage string, target *[]string, check func(string) (T, error)) option {
	return each(usage, func(arg string) error {
		*target = append(*target, arg)
		_, err := check(arg)
		return err
	})
}

func anyWord(word string) (string, error) { return word, nil }

func group(block options) option {
	return option{usage: "{ ... }", parse: func([]string) error { return nil }, block: block}
}

func duration(target *caddy.Duration) option { return value("DURATION", target, parseDuration) }
func size(target *int64) option              { return value("SIZE", target, parseSize[int64]) }
func count(target *int) option               { return value("NUMBER", target, parseCount) }

func parseDuration(text string) (caddy.Duration, error) {
	if parsed, err := caddy.ParseDuration(text); err == nil && parsed > 0 {
		return caddy.Duration(parsed), nil
	}
	return 0, fmt.Errorf("%q is not a duration such as 30s, 5m or 90d", text)
}

func parseSize[N int | int64](text string) (N, error) {
	if parsed, err := humanize.ParseBytes(text); err == nil && N(parsed) > 0 {
		return N(parsed), nil
	}
	return 0, fmt.Errorf("%q is not a size such as 512KiB or 16MiB", text)
}

func parseCount(text string) (int, error) {
	if parsed, err := strconv.Atoi(text); err == nil && parsed > 0 {
		return parsed, nil
	}
	return 0, fmt.Errorf("%q is not a whole number above zero", text)
}
