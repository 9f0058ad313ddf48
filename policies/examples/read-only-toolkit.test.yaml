version: 1
profile: generic
policy: read-only-toolkit.cedar

cases:
  - {name: Notion is read, call: NOTION_FETCH_DATA, expect: allow}
  - {name: Notion is not written, call: NOTION_CREATE_NOTION_PAGE, expect: deny, rule: notion-is-read-only}
  - {name: other documents are, call: SLACK_CREATE_CANVAS, expect: needs_approval}
