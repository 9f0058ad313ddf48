version: 1
profile: generic
policy: only-these-accounts.cedar

cases:
  - name: a session over listed accounts opens
    call: COMPOSIO_CREATE_SESSION
    args: {user_id: u1, connected_accounts: {gmail: ca_work, slack: ca_shared}}
    expect: allow
  - name: one other account spoils the session
    call: COMPOSIO_CREATE_SESSION
    args: {user_id: u1, connected_accounts: {gmail: ca_work, slack: ca_private}}
    expect: deny
    rule: only-these-accounts
  - name: a session must name its accounts
    steps:
      - {call: COMPOSIO_CREATE_SESSION, expect: deny, rule: only-these-accounts}
      - {call: COMPOSIO_UPDATE_SESSION, expect: deny, rule: only-these-accounts}
  - name: so must a tool call
    steps:
      - {call: GMAIL_FETCH_EMAILS, account: ca_shared, expect: allow}
      - {call: GMAIL_FETCH_EMAILS, expect: deny, rule: only-these-accounts}
  - name: closing a session and tunnels need none
    steps:
      - {call: COMPOSIO_DELETE_SESSION, expect: allow}
      - {call: "api.openai.com:443", expect: allow}
