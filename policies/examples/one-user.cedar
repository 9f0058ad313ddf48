// Beside a profile. Nothing is sent for this user. A call that names no user
// might be on this user's account, so it is refused too.
@id("trial-user-sends-nothing")
forbid (principal, action == Firma::Action::"communication.external.send", resource)
unless { context has composio_user_id && context.composio_user_id != "trial-user" };
