// Beside a profile. A mail search must say how many results it wants, and 25 is the most.
@id("small-mail-searches")
forbid (principal, action, resource == Firma::Resource::"composio://gmail/GMAIL_FETCH_EMAILS")
unless { context.number_args.hasTag("max_results") && context.number_args.getTag("max_results") <= 25 };
