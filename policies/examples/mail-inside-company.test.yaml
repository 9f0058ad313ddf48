version: 1
profile: generic
policy: mail-inside-company.cedar

cases:
  - name: mail to a colleague only waits for approval, however the address is written
    call: GMAIL_SEND_EMAIL
    args: {to: Name <A@EXAMPLE.com>}
    expect: needs_approval
  - name: a blind copy to an outsider is refused
    call: GMAIL_SEND_EMAIL
    args: {recipient_email: a@example.com, bcc: [x@evil.test]}
    expect: deny
    rule: mail-inside-company
  - name: so is inviting one
    call: GOOGLECALENDAR_CREATE_EVENT
    args:
      attendees:
        - email: x@evil.test
    expect: deny
    rule: mail-inside-company
  - name: recipients that cannot be told count as outsiders
    steps:
      - {call: GMAIL_SEND_EMAIL, text: mail the report to my boss, expect: deny, rule: mail-inside-company}
      - {call: GMAIL_SEND_DRAFT, args: {draft_id: d1}, expect: deny, rule: mail-inside-company}
  - name: reading reaches nobody
    call: GMAIL_FETCH_EMAILS
    expect: allow
