version: 1
profile: generic
policy: deletes-need-approval.cedar

cases:
  - name: a delete waits, and goes once approved
    steps:
      - {call: SLACK_DELETE_FILE, expect: needs_approval, rule: deletes-need-approval}
      - {call: SLACK_DELETE_FILE, approved: true, expect: allow, rule: deletes}
  - name: so does a write that deletes
    call: NOTION_UPDATE_PAGE
    args: {archived: true}
    expect: needs_approval
    rule: deletes-need-approval
