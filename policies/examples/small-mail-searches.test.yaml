version: 1
profile: generic
policy: small-mail-searches.cedar

cases:
  - {name: at the bound, call: GMAIL_FETCH_EMAILS, args: {max_results: 25}, expect: allow}
  - {name: a number in quotes, call: GMAIL_FETCH_EMAILS, args: {max_results: "500"}, expect: deny, rule: small-mail-searches}
  - {name: no number, call: GMAIL_FETCH_EMAILS, expect: deny, rule: small-mail-searches}
  - {name: not a number, call: GMAIL_FETCH_EMAILS, args: {max_results: all}, expect: policy_error}
