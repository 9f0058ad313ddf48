package preview

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/firma-composio/caddy-firma/internal/pipeline/action"
)

// Recipient is someone whom a call reaches.
type Recipient struct {
	Address string `json:"address"`
	// Role is To, Cc or Bcc. Someone who is named under two roles is listed under both.
	Role string `json:"role"`
	// Outside marks those who deserve a second look.
	Outside bool `json:"outside,omitzero"`
}

var roles = []string{"To", "Cc", "Bcc"}

// recipientField matches the paths of the arguments that list recipients. Its group is the start of the name.
var recipientField = regexp.MustCompile(
	`(?i)^(?:message\.)?(to|cc|bcc|(?:extra_)?recipient|attendee)(?:s|_?recipients|_emails?)?(?:\[\d+\])?(?:\.email)?$`)

// takeRecipients gives each address its roles, and removes the fields that say nothing more than that.
func takeRecipients(fields []Field, addresses, outside []string) ([]Recipient, []Field) {
	rolesOf := make(map[string][]string, len(addresses))
	for _, address := range addresses {
		rolesOf[strings.ToLower(address)] = nil
	}
	fields = slices.DeleteFunc(fields, func(field Field) bool {
		match := recipientField.FindStringSubmatch(field.Name)
		if match == nil {
			return false
		}
		role := roles[max(slices.IndexFunc(roles, func(r string) bool { return strings.EqualFold(r, match[1]) }), 0)]
		words := strings.FieldsFunc(strings.ToLower(field.Value), separatesAddresses)
		covered := len(words) > 0
		for _, word := range words {
			known, ok := rolesOf[word]
			if covered = covered && ok && word != action.Unknown; ok && !slices.Contains(known, role) {
				rolesOf[word] = append(known, role)
			}
		}
		return covered
	})

	var list []Recipient
	if outside == nil {
		outside = guessOutsiders(addresses)
	}
	for _, address := range addresses {
		found := rolesOf[strings.ToLower(address)]
		if found == nil {
			found = roles[:1]
		}
		_, isOutside := slices.BinarySearch(outside, address)
		for _, role := range found {
			list = append(list, Recipient{address, role, isOutside})
		}
	}
	rank := func(r Recipient) int {
		if r.Outside {
			return slices.Index(roles, r.Role) - len(roles)
		}
		return slices.Index(roles, r.Role)
	}
	slices.SortStableFunc(list, func(a, b Recipient) int { return cmp.Compare(rank(a), rank(b)) })
	return list, fields
}

func separatesAddresses(r rune) bool { return unicode.IsSpace(r) || strings.ContainsRune(`,;<>"[]`, r) }

// guessOutsiders returns, sorted, those who are not in the commonest domain.
func guessOutsiders(addresses []string) []string {
	home := commonestDomain(addresses)
	return slices.DeleteFunc(slices.Sorted(slices.Values(addresses)), func(address string) bool {
		domain := domainOf(address)
		return address != action.Unknown && (domain == "" || domain == home)
	})
}

// domainOf returns "" for what is not a mail address.
func domainOf(address string) string {
	if at := strings.LastIndexByte(address, '@'); at > 0 {
		return strings.ToLower(address[at+1:])
	}
	return ""
}

// commonestDomain returns "" for a tie, so that no domain passes for home by chance.
func commonestDomain(addresses []string) (commonest string) {
	counts, most := map[string]int{}, 0
	for _, address := range addresses {
		domain := domainOf(address)
		if domain == "" {
			continue
		}
		if counts[domain]++; counts[domain] > most {
			commonest, most = domain, counts[domain]
		} else if counts[domain] == most {
			commonest = ""
		}
	}
	return commonest
}
