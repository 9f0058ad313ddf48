version: 1
profile: generic
policy: nothing-out-after-documents.cedar

cases:
  - name: reading mail closes nothing
    steps:
      - {call: GMAIL_FETCH_EMAILS, expect: allow}
      - {call: GMAIL_SEND_EMAIL, args: {to: a@example.com}, expect: needs_approval}
  - name: reading a document closes the way out, and later calls do not reopen it
    steps:
      - {call: NOTION_FETCH_DATA, expect: allow}
      - {call: GMAIL_FETCH_EMAILS, expect: allow}
      - {call: GMAIL_SEND_EMAIL, args: {to: a@example.com}, expect: deny, rule: nothing-out-after-documents}
      - {call: GOOGLECALENDAR_CREATE_EVENT, args: {attendees: [a@example.com]}, expect: deny, rule: nothing-out-after-documents}
      - {call: COMPOSIO_CREATE_SESSION, expect: allow}
      - {call: GMAIL_SEND_EMAIL, session: another, args: {to: a@example.com}, expect: needs_approval}
  - name: a batch is no way round
    batch:
      - call: NOTION_FETCH_DATA
      - {call: GMAIL_SEND_EMAIL, args: {to: a@example.com}}
    expect: deny
    rule: nothing-out-after-documents
