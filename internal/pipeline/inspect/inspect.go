// Package inspect finds secrets, one-time codes, card numbers, IBANs and links in JSON and in text,
// and masks the first four.
//
// It reads every key, string and number, and a string that holds JSON is read as JSON again. Other text is read as
// written, then with its escapes resolved, then without its HTML tags; what any of these readings shows is found.
// Time is linear in the input. It finds values written in their usual forms, not ones disguised on purpose.
package inspect

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/firma-composio/caddy-firma/internal/pipeline/action"
)

// Kinds is a set of kinds of finding.
type Kinds uint8

// The kinds of finding.
const (
	Secret Kinds = 1 << iota
	OneTimeCode
	CardNumber
	IBAN

	AllKinds = Secret | OneTimeCode | CardNumber | IBAN
)

var kindNames = []string{"secret", "one_time_code", "card_number", "iban"}

// ParseKinds returns the set of the named kinds.
func ParseKinds(names ...string) (Kinds, error) {
	var kinds Kinds
	for _, name := range names {
		i := slices.Index(kindNames, name)
		if i < 0 {
			return 0, fmt.Errorf("unknown kind of finding %q: use %s", name, strings.Join(kindNames, ", "))
		}
		kinds |= 1 << i
	}
	return kinds, nil
}

// Names lists the kinds as policies and configs spell them.
func (k Kinds) Names() []string {
	var names []string
	for i, name := range kindNames {
		if k&(1<<i) != 0 {
			names = append(names, name)
		}
	}
	return names
}

// MaxListed bounds the hosts in a Report.
const MaxListed = 1000

// Options says what to look for.
type Options struct {
	Kinds Kinds
	Links bool
}

// Report is what was found. It never holds the value of a finding. Its hosts are sorted, in lower case and in
// Punycode. action.Unknown stands for a host that readers would disagree on, and for the hosts past MaxListed.
type Report struct {
	Kinds     Kinds
	LinkHosts []string
}

// JSON inspects a JSON text. Whatever part of it is not JSON is inspected as plain text.
func JSON(data []byte, options Options) Report {
	s := newScanner(options)
	defer s.release()
	s.document(data)
	return Report{Kinds: s.found, LinkHosts: slices.Compact(slices.Sorted(maps.Values(s.hosts)))}
}

func (s *scanner) addHost(written []byte, canonical func(string) string) {
	switch _, seen := s.hosts[string(written)]; {
	case seen:
	case len(s.hosts) >= MaxListed:
		s.addUnknownHost()
	default:
		s.hosts[string(written)] = canonical(string(written))
	}
}

func (s *scanner) addUnknownHost() { s.hosts[""] = action.Unknown }
