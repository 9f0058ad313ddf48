// Beside a profile. Slack is written to only in these channels. A call may give
// a channel by name or by id, so list both, in lower case and without the #.
@id("only-these-channels")
forbid (principal, action in Firma::Action::"write", resource in Firma::Toolkit::"slack")
unless { ["support", "c0123456789"].containsAll(context.channels) };
