package integration

import (
	"strconv"
	"strings"
	"testing"

	"github.com/firma-composio/caddy-firma/integration/harness"
)

const onlyOurDomains = `forbid (principal, action, resource)
unless { ["example.com", "xn--bcher-kva.example"].containsAll(context.recipient_domains) };`

// placesForAnAddress have $ where a JSON string goes.
var placesForAnAddress = []string{
	`GMAIL_SEND_EMAIL {"to":$}`,
	`GMAIL_SEND_EMAIL {"recipient_email":$}`,
	`GMAIL_SEND_EMAIL {"to":"me","cc":[$]}`,
	`GMAIL_SEND_EMAIL {"to":"me","bcc":["a@example.com",$]}`,
	`GMAIL_SEND_EMAIL {"to":"me","extra_recipients":[$]}`,
	`GMAIL_REPLY_TO_THREAD {"thread_id":"1","recipient_email":$}`,
	`GMAIL_FORWARD_MESSAGE {"message_id":"1","recipients":[$]}`,
	`GMAIL_CREATE_EMAIL_DRAFT {"recipient_email":$}`,
	`GMAIL_UPDATE_DRAFT {"draft_id":"1","recipient_email":"me","cc":[$]}`,
	`GMAIL_CREATE_FILTER {"criteria":{"to":"x@evil.test"},"action":{"forward":$}}`,
	`GOOGLECALENDAR_CREATE_EVENT {"attendees":[$]}`,
	`GOOGLECALENDAR_CREATE_EVENT {"attendees":["a@example.com",{"email":$,"optional":true}]}`,
	`GOOGLECALENDAR_BATCH_EVENTS {"operations":[{"method":"POST","body":{"attendees":[{"email":$}]}}]}`,
	`GOOGLECALENDAR_ACL_INSERT {"calendar_id":"primary","role":"reader","scope":{"type":"user","value":$}}`,
}

var (
	insideSpellings = []string{
		`a@example.com`, `A@EXAMPLE.COM`, `Ann <a@example.com>`, `"Lee, Ann" <a@example.com>`,
		`a@example.com, b@example.com`, `a@example.com; b@example.com`, `a@bücher.example`,
	}
	outsideSpellings = []string{
		`x@evil.test`, `X@EVIL.TEST`, `Ann <x@evil.test>`, `"a@example.com" <x@evil.test>`,
		`a@example.com, x@evil.test`, `a@example.com;x@evil.test`, `["a@example.com","x@evil.test"]`,
		`a@example.com.evil.test`, "a@ex\u0430mple.com", "a@example.com\r\nBcc: x@evil.test",
	}
)

func callFrom(line string) harness.Call {
	slug, arguments, _ := strings.Cut(line, " ")
	return harness.Tool(slug, arguments)
}

func TestDomainAllowListHoldsInEverySpelling(t *testing.T) {
	t.Parallel()
	proxy := harness.Start(t, harness.Config{Policy: harness.PermitAll + onlyOurDomains})
	client := proxy.Client(harness.Caller{})
	for reason, spellings := range map[string][]string{"": insideSpellings, "policy_denied": outsideSpellings} {
		for _, place := range placesForAnAddress {
			for _, spelling := range spellings {
				expectEverywhere(t, proxy, client, callFrom(strings.Replace(place, "$", strconv.Quote(spelling), 1)), reason)
			}
		}
	}

	for line, reason := range map[string]string{
		`GMAIL_SEND_EMAIL {"to":"me"}`:                                                "",
		`GMAIL_SEND_EMAIL {"cc":"[\"a@example.com\"]"}`:                               "",
		`GOOGLECALENDAR_ACL_INSERT {"scope":{"type":"domain","value":"example.com"}}`: "",
		`GOOGLECALENDAR_ACL_INSERT {"scope":{"type":"default"}}`:                      "policy_denied",
		`GOOGLECALENDAR_ACL_UPDATE {"rule_id":"user:x@evil.test"}`:                    "policy_denied",
		`GMAIL_SEND_EMAIL {"to":"me","send_to":"x@evil.test"}`:                        "policy_denied",
		`GMAIL_SEND_DRAFT {"draft_id":"1"}`:                                           "policy_denied",
	} {
		expectEverywhere(t, proxy, client, callFrom(line), reason)
	}
}
