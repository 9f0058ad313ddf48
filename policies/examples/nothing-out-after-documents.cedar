// Beside a profile. Once a session has read a document, no tool may send or share.
// Tunnels are not covered: permit only hosts that you trust with documents.
@id("nothing-out-after-documents")
forbid (
  principal,
  action in [Firma::Action::"communication.external.send", Firma::Action::"account.permission.change"],
  resource
)
when { context.prior_action_classes.contains("document.read") }
unless { resource in Firma::Toolkit::"composio" };
