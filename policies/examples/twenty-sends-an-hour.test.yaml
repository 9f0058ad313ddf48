version: 1
profile: generic
policy: twenty-sends-an-hour.cedar

cases:
  - name: the twenty-first send waits for the hour to pass
    steps:
      - {call: GMAIL_SEND_EMAIL, approved: true, times: 20, expect: allow}
      - {call: SLACK_SEND_MESSAGE, approved: true, after: 59m, expect: limit_exceeded, rule: twenty-sends-an-hour}
      - {call: GMAIL_FETCH_EMAILS, expect: allow}
      - {call: GMAIL_SEND_EMAIL, approved: true, agent: another, expect: allow}
      - {call: GMAIL_SEND_EMAIL, approved: true, after: 1m, expect: allow}
  - name: what is not sent spends nothing
    call: GMAIL_SEND_EMAIL
    times: 21
    expect: needs_approval
