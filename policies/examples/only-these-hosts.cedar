// Beside a profile. Tunnels go only to the model's API, to Composio's file store and to the company.
@id("only-these-hosts")
forbid (principal, action == Firma::Action::"network.connect", resource)
unless {
  context has host &&
  (["api.openai.com", "storage.composio.dev"].contains(context.host) || context.host like "*.example.com")
};
