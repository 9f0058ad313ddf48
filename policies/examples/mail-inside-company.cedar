// Beside a profile. Mail, drafts, invitations, forwarding and sharing stay within
// these domains. A recipient that cannot be told is "unknown", and so is refused.
@id("mail-inside-company")
forbid (principal, action, resource)
unless { ["example.com", "example.org"].containsAll(context.recipient_domains) };
