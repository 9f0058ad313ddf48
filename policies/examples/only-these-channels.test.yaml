version: 1
profile: generic
policy: only-these-channels.cedar

cases:
  - name: a listed channel, by name or by id
    steps:
      - {call: SLACK_SEND_MESSAGE, args: {channel: "#Support"}, expect: needs_approval}
      - {call: SLACK_SEND_MESSAGE, args: {channel_id: C0123456789}, expect: needs_approval}
  - name: another channel
    call: SLACK_SEND_MESSAGE
    args: {channel: general}
    expect: deny
    rule: only-these-channels
  - name: prose could mean any channel
    call: SLACK_SEND_MESSAGE
    text: tell support that it is fixed
    expect: deny
    rule: only-these-channels
