// Beside a profile. Notion can be read and never changed.
@id("notion-is-read-only")
forbid (principal, action in Firma::Action::"write", resource in Firma::Toolkit::"notion");
