version: 1
profile: generic
policy: one-user.cedar

cases:
  - {name: the trial user, call: GMAIL_SEND_EMAIL, user: trial-user, expect: deny, rule: trial-user-sends-nothing}
  - {name: the trial user's session, call: GMAIL_SEND_EMAIL, user: trial-user, composio_session: trs_1, expect: deny}
  - {name: no user named, call: GMAIL_SEND_EMAIL, expect: deny, rule: trial-user-sends-nothing}
  - {name: another user, call: GMAIL_SEND_EMAIL, user: other, expect: needs_approval}
