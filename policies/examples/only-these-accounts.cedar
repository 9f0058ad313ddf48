// Beside a profile. A Composio action must name one of these accounts, so a session
// over any other, or over none, is refused. Tunnels and closing a session still work.
@id("only-these-accounts")
forbid (principal, action, resource)
when { context has composio_toolkit }
unless { context has composio_account && ["ca_work", "ca_shared"].contains(context.composio_account) }
unless { resource == Firma::Resource::"composio://composio/COMPOSIO_DELETE_SESSION" };
