// Profile assistant: an agent does everyday work among people whom the user knows, and asks before the rest.
// It cannot set mail filters, read credentials, pay or run code. It needs `home`.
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

// A session may use only the settings that are known to be harmless. Others can switch off
// Composio's own checks, move its sign-in links, turn on paid usage or clear a tool filter.
@id("sessions-keep-composio-controls")
forbid (principal, action == Firma::Action::"account.permission.change", resource)
when {
  resource in [
    Firma::Resource::"composio://composio/COMPOSIO_CREATE_SESSION",
    Firma::Resource::"composio://composio/COMPOSIO_UPDATE_SESSION"
  ]
}
unless {
  [
    "user_id", "expected_config_version", "toolkits", "tools", "tags", "require_approval",
    "auth_configs", "connected_accounts", "manage_connections", "multi_account",
    "preload", "search", "execute", "workbench", "proxy_execute", "experimental",
    "assistive_prompt_config", "custom_tools", "custom_toolkits", "fast_mode", "submit_feedback",
    "auth_configs=null", "connected_accounts=null", "manage_connections=null", "multi_account=null",
    "preload=null", "search=null", "execute=null", "workbench=null", "experimental=null",
    "assistive_prompt_config=null", "custom_tools=null", "custom_toolkits=null",
    "fast_mode=null", "submit_feedback=null"
  ].containsAll(context.composio_fields)
};

// An update replaces a filter whole, so only the agent that opened the session may send one.
@id("sessions-keep-others-filters")
forbid (
  principal,
  action == Firma::Action::"account.permission.change",
  resource == Firma::Resource::"composio://composio/COMPOSIO_UPDATE_SESSION"
)
when { context.composio_fields.containsAny(["toolkits", "tools", "tags", "require_approval"]) }
unless { context.composio_own_session };

// Write drafts. Nothing leaves until one is sent.
@id("drafts")
permit (principal, action == Firma::Action::"communication.external.draft", resource);

// Upload files to Composio, for use as attachments.
@id("file-uploads")
permit (principal, action == Firma::Action::"filesystem.write", resource in Firma::Toolkit::"composio");

// Offer the user a sign-in link in the chat.
@id("sign-in-links")
permit (
  principal,
  action == Firma::Action::"account.permission.change",
  resource == Firma::Resource::"composio://composio/COMPOSIO_LINK_SESSION_ACCOUNT"
);

// Follow a sign-in that this agent started. The proxy shows it the account's status, and no token.
@id("own-sign-ins")
permit (
  principal,
  action == Firma::Action::"credential.read",
  resource == Firma::Resource::"composio://composio/COMPOSIO_GET_CONNECTED_ACCOUNT"
)
when { context.composio_own_sign_in };

// Everyday sends and writes. The rules below say which of them wait for a person.
@id("sends-and-writes")
permit (
  principal,
  action in [
    Firma::Action::"calendar.create",
    Firma::Action::"calendar.update",
    Firma::Action::"code.review.submit",
    Firma::Action::"communication.external.manage",
    Firma::Action::"communication.external.send",
    Firma::Action::"communication.internal.send",
    Firma::Action::"customer.write",
    Firma::Action::"data.write",
    Firma::Action::"document.schema.write",
    Firma::Action::"document.write",
    Firma::Action::"filesystem.write",
    Firma::Action::"issue.write",
    Firma::Action::"notification.manage",
    Firma::Action::"web.fetch"
  ],
  resource
)
unless { resource in Firma::Toolkit::"composio" };

// Deleting, sharing, inviting and changing code. Tools that no catalog knows wait for a person under any policy.
@id("weighty-changes")
permit (
  principal,
  action in [
    Firma::Action::"account.permission.change",
    Firma::Action::"code.merge",
    Firma::Action::"code.write",
    Firma::Action::"delete",
    Firma::Action::"tool.unknown"
  ],
  resource
)
unless { resource in Firma::Toolkit::"composio" };

@id("deletes-need-approval")
@step_up("this deletes something")
forbid (principal, action in Firma::Action::"delete", resource);

@id("sharing-needs-approval")
@step_up("this changes who has access")
forbid (principal, action == Firma::Action::"account.permission.change", resource)
unless { resource in Firma::Toolkit::"composio" };

@id("code-needs-approval")
@step_up("this changes code")
forbid (principal, action in [Firma::Action::"code.merge", Firma::Action::"code.write"], resource);

// Outsiders are those who are neither at home nor vouched for, and channels that are shared outside.
@id("outsiders-need-approval")
@step_up("this reaches someone outside")
forbid (
  principal,
  action in [
    Firma::Action::"calendar.create",
    Firma::Action::"calendar.update",
    Firma::Action::"code.review.submit",
    Firma::Action::"communication.external.manage",
    Firma::Action::"communication.external.send",
    Firma::Action::"communication.internal.send",
    Firma::Action::"customer.write",
    Firma::Action::"data.write",
    Firma::Action::"document.schema.write",
    Firma::Action::"document.write",
    Firma::Action::"filesystem.write",
    Firma::Action::"issue.write",
    Firma::Action::"notification.manage"
  ],
  resource
)
unless { context.outside_recipients.isEmpty() };

// A draft's links and findings count when it is sent.
@id("links-need-approval")
@step_up("this sends a link to a host outside")
forbid (
  principal,
  action in [
    Firma::Action::"calendar.create",
    Firma::Action::"calendar.update",
    Firma::Action::"code.review.submit",
    Firma::Action::"communication.external.manage",
    Firma::Action::"communication.external.send",
    Firma::Action::"communication.internal.send",
    Firma::Action::"customer.write",
    Firma::Action::"data.write",
    Firma::Action::"document.schema.write",
    Firma::Action::"document.write",
    Firma::Action::"filesystem.write",
    Firma::Action::"issue.write",
    Firma::Action::"notification.manage"
  ],
  resource
)
unless { context.link_hosts.isEmpty() || context.recipients.isEmpty() && context.channels.isEmpty() };

@id("findings-need-approval")
@step_up("this holds a secret, a one-time code, or a card or bank account number")
forbid (principal, action in Firma::Action::"write", resource)
unless { context.findings.isEmpty() || action == Firma::Action::"communication.external.draft" };

// Once a session has called any tool or read from another host, a URL could
// carry what it read, or be one that it was told to visit.
@id("fetches-need-approval")
@step_up("this reaches a host outside, after the agent has read something")
forbid (principal, action in [Firma::Action::"web.fetch", Firma::Action::"network.connect"], resource)
unless {
  context.outside_recipients.isEmpty() ||
  // The model APIs, and Composio's storage for files. Add your own model's host to both lists.
  context has host && [
    "api.anthropic.com", "api.openai.com", "generativelanguage.googleapis.com", "aiplatform.googleapis.com",
    "api.cohere.com", "api.deepseek.com", "api.groq.com", "api.mistral.ai", "api.together.xyz", "api.x.ai",
    "openrouter.ai", "ai-gateway.vercel.sh",
    "storage.composio.dev", "temp.4d4f16c61d89ec64e760039c4ec50717.r2.cloudflarestorage.com"
  ].contains(context.host) ||
  // Nothing has been read yet. Calling a model is not reading, and nor is the SDK's check for a newer version.
  ["account.permission.change"].containsAll(context.prior_action_classes) && context has prior_hosts && [
    "api.anthropic.com", "api.openai.com", "generativelanguage.googleapis.com", "aiplatform.googleapis.com",
    "api.cohere.com", "api.deepseek.com", "api.groq.com", "api.mistral.ai", "api.together.xyz", "api.x.ai",
    "openrouter.ai", "ai-gateway.vercel.sh", "registry.npmjs.org"
  ].containsAll(context.prior_hosts)
};
