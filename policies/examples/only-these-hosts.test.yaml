version: 1
profile: generic
policy: only-these-hosts.cedar

cases:
  - name: listed hosts
    steps:
      - {call: "api.openai.com:443", expect: allow}
      - {call: "GET https://wiki.example.com/start", expect: allow}
  - name: a lookalike and an address
    steps:
      - {call: "example.com.evil.test:443", expect: deny, rule: only-these-hosts}
      - {call: "[2001:db8::1]:443", expect: deny, rule: only-these-hosts}
