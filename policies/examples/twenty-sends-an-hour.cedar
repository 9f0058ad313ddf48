// Beside a profile that permits sends. Each agent gets 20 in any hour.
@id("twenty-sends-an-hour")
@limit("20/1h")
forbid (principal, action == Firma::Action::"communication.external.send", resource);
