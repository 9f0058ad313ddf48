@id("reads")
permit (principal, action in Firma::Action::"read", resource)
unless { action == Firma::Action::"credential.read" };

@id("everyday-work")
permit (
  principal,
  action in [
    Firma::Action::"calendar.create",
    Firma::Action::"communication.external.draft",
    Firma::Action::"communication.external.send",
    Firma::Action::"document.write"
  ],
  resource
);

@id("mail-stays-inside")
forbid (principal, action, resource)
unless { ["example.com"].containsAll(context.recipient_domains) };

@id("ask-before-mailing")
@step_up("it sends mail in your name")
forbid (principal, action == Firma::Action::"communication.external.send", resource in Firma::Toolkit::"gmail");

@id("no-deleting")
forbid (principal, action == Firma::Action::"communication.external.delete", resource);
