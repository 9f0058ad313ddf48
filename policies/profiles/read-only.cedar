// Profile read-only: an agent can start and look things up, and changes nothing.
//
// Whatever no rule permits is refused, and a plain forbid beats every permit.

// Read mail, calendars, documents and so on, but not keys, tokens or accounts.
@id("reads")
permit (principal, action in Firma::Action::"read", resource)
unless { action == Firma::Action::"credential.read" };

// Reach other hosts, such as the model's API. The proxy keeps private addresses closed.
@id("tunnels")
permit (principal, action == Firma::Action::"network.connect", resource);

// Open, update and close Tool Router sessions, which agents do as they start.
@id("sessions")
permit (principal, action == Firma::Action::"account.permission.change", resource)
when {
  resource in [
    Firma::Resource::"composio://composio/COMPOSIO_CREATE_SESSION",
    Firma::Resource::"composio://composio/COMPOSIO_UPDATE_SESSION",
    Firma::Resource::"composio://composio/COMPOSIO_DELETE_SESSION"
  ]
};

// A session may not switch off Composio's own checks, move its sign-in links,
// turn on paid usage or clear a tool filter.
@id("sessions-keep-composio-controls")
forbid (principal, action == Firma::Action::"account.permission.change", resource)
when {
  context.composio_fields.containsAny([
    "permissions", "hooks", "require_approval", "link_url_overwrite", "premium_usage",
    "toolkits=null", "tools=null", "tags=null"
  ])
};
