package enforce

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/firma-composio/caddy-firma/catalogs"
	"github.com/firma-composio/caddy-firma/internal/composio"
	"github.com/firma-composio/caddy-firma/internal/identity"
	"github.com/firma-composio/caddy-firma/internal/mcp"
	"github.com/firma-composio/caddy-firma/internal/pipeline/action"
	"github.com/firma-composio/caddy-firma/internal/pipeline/exchange"
	"github.com/firma-composio/caddy-firma/internal/state"
)

func notUsers(why, fix string) *action.Refusal {
	return &action.Refusal{Code: action.UserNotGranted, Why: "this credential is for one user, and " + why, Fix: fix}
}

// None of these says whether another user's session or account exists.
var (
	otherUser = notUsers("the request does not name that user alone",
		"give that user's id as user_id, or as user_ids in a listing")
	otherSession = notUsers("the session is not known to be that user's",
		"create a session for that user through the proxy")
	otherMCPSession = notUsers("the MCP session was not opened for that user",
		"start a new MCP session with this credential")
	otherAccount = notUsers("the account is not known to be that user's",
		"list the user's connected accounts with user_ids, and name one of those or none")
	handingOver = notUsers("this setting could make the session act for another",
		"leave out user_id and session_config_id")
	projectWide = notUsers("this route cannot be narrowed to a user",
		"use a session of that user's, or a credential that is not bound to a user")
	remoteCode = notUsers("code that runs at Composio could name any account", "call the tools themselves")

	ownersUnavailable = action.Outage(action.StateUnavailable, "the proxy cannot read whose account this is")
	noHistory         = &action.Refusal{
		Code: action.StateUnavailable,
		Why:  "a rule reads the user's history, and the proxy cannot tell which user this is",
		Fix:  "create or read the session through the proxy, or name one user in the MCP URL",
	}
)

// view takes the view of the state that the request is judged on, with the user's history where each has one.
func (s *Stage) view(x *exchange.Exchange) {
	user, subject := x.Caller.User, &x.Subject
	if (user != "" || x.Caller.TrustedBackend) && x.Call.Session != "" {
		subject.ReadsComposioSession = subject.ReadsComposioSession || user != "" ||
			subject.ReadsSeen || subject.ReadsCounts
	}
	if user != "" || !x.Caller.TrustedBackend {
		x.View = s.viewFor(subject, user)
		return
	}

	var session state.View
	if x.Call.Session != "" {
		session = s.Store.View(*subject)
	}
	user = namedUser(&x.Call, session.Session)
	x.View = s.viewFor(subject, user)
	// The commit must check the version of the session that the user was taken from.
	x.View.Session, x.View.Version.Session = session.Session, session.Version.Session
	x.View.Forgotten = session.Forgotten
	hidesUser := x.Call.Session != "" || len(x.Call.Users) > 1
	if user == "" && hidesUser && (subject.ReadsSeen || subject.ReadsCounts) && x.Call.Refusal == nil {
		x.Call.Refuse(noHistory)
	}
}

func (s *Stage) viewFor(subject *state.Subject, user string) state.View {
	if user != "" {
		subject.Session = identity.UserSession(user)
	}
	return s.Store.View(*subject)
}

// namedUser returns the one user that Composio will take the call to be for, if that can be told.
func namedUser(call *action.Call, session *state.Session) string {
	switch {
	case call.Session != "" && session != nil:
		return session.User
	case call.Session != "" || len(call.Users) > 1:
		return ""
	case len(call.Users) == 1:
		return call.Users[0]
	case len(call.Steps) > 0: // only an MCP URL can give them different users
		return call.Steps[0].User
	default:
		return ""
	}
}

// bindToUser refuses a request unless all of it is provably for the user that its credential is bound to.
func (s *Stage) bindToUser(x *exchange.Exchange) {
	call := &x.Call
	if call.Refusal == nil {
		refusal := cmp.Or(checkUser(x.Caller.User, call, x.View.Session), checkMCPSession(x))
		if refusal == nil {
			refusal = s.checkOwner(x)
		}
		if refusal != nil {
			call.Refuse(refusal)
		}
	}
	// Limits, approvals and the log then keep even a tunnel apart from other users'.
	for i := range call.Steps {
		call.Steps[i].User = cmp.Or(call.Steps[i].User, x.Caller.User)
	}
}

func checkUser(user string, call *action.Call, session *state.Session) *action.Refusal {
	var step action.Step
	if len(call.Steps) > 0 {
		step = call.Steps[0]
	}
	named := namedUser(call, session)
	switch {
	case call.Session != "" && named != user:
		return otherSession
	case slices.Contains(step.Fields, "session_config_id"),
		step.Slug == action.UpdateSession && slices.Contains(step.Fields, "user_id"):
		return handingOver
	case slices.ContainsFunc(call.Steps, func(s action.Step) bool { return runsRemoteCode(&s.Action) }):
		return remoteCode
	case step.Slug == catalogs.RawCallSlug && call.Via == action.ViaDirect: // it has no field for a user
		return needsAccount(step)
	case named == user, call.Via == action.ViaHost, composio.DescribesTools(call):
		return nil
	case named != "" || call.Via == action.ViaDirect || call.Via == action.ViaServerURL:
		return otherUser
	case call.Via != action.ViaRoute:
		return projectWide
	}
	switch step.Slug {
	case action.UploadFile: // it stages bytes, and acts through no account
		return nil
	case action.GetAccount, action.UpdateAccount, action.DeleteAccount, action.CreateTrigger:
		return needsAccount(step)
	case action.CreateSession, action.CreateAccount, action.ListAccounts, action.ListTriggers:
		return otherUser
	default:
		return projectWide
	}
}

// checkMCPSession refuses an MCP session that the proxy did not give to the caller's user.
func checkMCPSession(x *exchange.Exchange) *action.Refusal {
	if x.Call.Via == action.ViaHost {
		return nil
	}
	isOthers := func(signed string) bool {
		_, isOwn := x.Caller.OwnMCPSession(signed)
		return signed != "" && !isOwn
	}
	for name, values := range x.Request.Header {
		if composio.SameHeader(name, mcp.SessionHeader) && slices.ContainsFunc(values, isOthers) {
			return otherMCPSession
		}
	}
	return nil
}

// needsAccount is for an action that shows its user only by its account, which checkOwner then checks.
func needsAccount(step action.Step) *action.Refusal {
	if step.Account == "" {
		return otherAccount
	}
	return nil
}

func runsRemoteCode(a *action.Action) bool { return slices.Contains(catalogs.RemoteSlugs, a.Slug) }

// CheckRoute refuses remote code, and Composio's own routes that cannot be narrowed to the caller's bound user.
func CheckRoute(caller *identity.Capability, a *action.Action) *action.Refusal {
	if caller.User != "" && runsRemoteCode(a) {
		return remoteCode
	}
	inSession := func(r composio.Route) bool { return r.Slug == a.Slug && strings.Contains(r.Pattern, "{session}") }
	if caller.User == "" || action.Lifecycle[a.Slug] == "" || slices.ContainsFunc(composio.Routes, inSession) {
		return nil
	}
	call := action.Call{Via: action.ViaRoute, Steps: []action.Step{{Action: *a}}}
	if checkUser(caller.User, &call, nil) == projectWide {
		return projectWide
	}
	return nil
}

// accountID tells an account's id, old or new, from an alias, which a session looks up among its own user's accounts.
var accountID = regexp.MustCompile(`(?i)ca_|[0-9a-f]{8}-?[0-9a-f]{4}-?[0-9a-f]{4}`)

// checkOwner does not leave it to Composio to notice that an account is someone else's.
func (s *Stage) checkOwner(x *exchange.Exchange) *action.Refusal {
	call := &x.Call
	var accounts []string
	add := func(account string, mayBeAlias bool) {
		proven := account == "" || mayBeAlias && !accountID.MatchString(account) ||
			x.Caller.OwnsAccount(account) || isBound(x.View.Session, account)
		if !proven && !slices.Contains(accounts, account) {
			accounts = append(accounts, account)
		}
	}
	for _, account := range call.Accounts {
		add(account, false)
	}
	for i := range call.Steps {
		step := &call.Steps[i]
		mayBeAlias := call.Session != "" && step.Toolkit != action.LifecycleToolkit
		add(step.Account, mayBeAlias)
		add(step.BatchAccount, mayBeAlias)
	}
	owner := state.Owner{Agent: x.Caller.Agent, User: x.Caller.User}
	switch unproven, err := owner.Unproven(x.Context, s.Store, accounts); {
	case err != nil:
		s.Report(err)
		return ownersUnavailable
	case len(unproven) > 0:
		return otherAccount
	default:
		return nil
	}
}

func isBound(session *state.Session, account string) bool {
	if session == nil {
		return false
	}
	for _, accounts := range session.Accounts {
		if slices.Contains(accounts, account) {
			return true
		}
	}
	return false
}

// countApart gives each of the step's limits the count of its user or account, if it keeps one for each.
func countApart(call *action.Call, step *action.Step, session *state.Session) {
	for i, limit := range step.Limits {
		account := step.Account
		// A session may ignore the account that a call claims, so a made-up one must not get a fresh count.
		if limit.Per == action.PerAccount && call.Via >= action.ViaSession &&
			!step.AccountIsBound && !isBound(session, account) {
			account = ""
			if session != nil && len(session.Accounts[step.Toolkit]) == 1 {
				account = session.Accounts[step.Toolkit][0]
			}
		}
		step.Limits[i] = limit.For(step.User, account)
	}
}
