// Package builtin is the inspector that is always there.
package builtin

import (
	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/caddyconfig/caddyfile"

	"github.com/firma-composio/caddy-firma/internal/pipeline/inspect"
)

func init() { caddy.RegisterModule(new(Inspector)) }

// Inspector finds secrets, one-time codes, card numbers and IBANs in calls that send or write.
// It is on without being named, and runs only if a rule reads what it finds, home is set or a person is asked.
// The module holds only its options: unlike a guest, it reads the arguments in place, without a copy.
type Inspector struct {
	// Ignore lists the findings that it does not look for: secret, one_time_code, card_number or iban. Default: none.
	Ignore []string `json:"ignore,omitempty"`
}

// CaddyModule returns the Caddy module information.
func (*Inspector) CaddyModule() caddy.ModuleInfo {
	return caddy.ModuleInfo{ID: "firma.inspectors.builtin", New: func() caddy.Module { return new(Inspector) }}
}

// UnmarshalCaddyfile reads `builtin [ignore FINDING...]`.
func (i *Inspector) UnmarshalCaddyfile(d *caddyfile.Dispenser) error {
	d.Next()
	args := d.RemainingArgs()
	if len(args) > 0 && (args[0] != "ignore" || len(args) == 1) || d.NextBlock(0) {
		return d.Err("write it as `inspector builtin ignore FINDING...`")
	}
	i.Ignore = args[min(len(args), 1):]
	if _, err := i.Ignored(); err != nil {
		return d.WrapErr(err)
	}
	return nil
}

// Ignored returns the findings that the inspector does not look for.
func (i *Inspector) Ignored() (inspect.Kinds, error) { return inspect.ParseKinds(i.Ignore...) }

// Interface guard
var _ caddyfile.Unmarshaler = (*Inspector)(nil)
