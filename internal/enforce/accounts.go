package enforce

import (
	"slices"

	"github.com/firma-composio/caddy-firma/internal/action"
	"github.com/firma-composio/caddy-firma/internal/capability"
	"github.com/firma-composio/caddy-firma/internal/state"
)

// remember gives a step its session's user and creator, and the account bound for
// its toolkit if it names none. It may run again with another view.
func remember(step *action.Step, via action.Via, session *state.Session) {
	if step.Session == "" {
		return
	}
	if session == nil {
		session = &state.Session{}
	}
	step.User, step.SessionCreator = session.User, session.Creator
	if step.AccountIsBound {
		step.Account, step.AccountIsBound = "", false
	}
	if bound := session.Accounts[step.Toolkit]; step.Account == "" && len(bound) == 1 && via != action.ViaRoute {
		step.Account, step.AccountIsBound = bound[0], true
	}
}

func notGranted(why, fix string) *action.Refusal {
	return &action.Refusal{Code: action.AccountNotGranted, Why: why, Fix: fix}
}

const bindAccounts = "create the session through the proxy, with connected_accounts naming a granted account for each toolkit"

var (
	offList        = notGranted("the account is not one that this agent is granted", "use one of the agent's accounts")
	unnamed        = notGranted("this agent is limited to some accounts, and the request names none", "name a granted account by its id")
	unboundSession = notGranted("this agent is limited to some accounts, and the session is not known to be bound to one for this toolkit", bindAccounts)
	unbinding      = notGranted("the update leaves out a toolkit that the session binds, which could unbind it", "list every bound toolkit in connected_accounts")
)

// checkAccount holds an agent to its accounts. A claim counts only where Composio is
// bound to follow it: in a session, a claim may be ignored in favour of the binding.
func checkAccount(caller *capability.Capability, call *action.Call, step *action.Step, session *state.Session) *action.Refusal {
	if !caller.LimitsAccounts() || !step.IsComposio() {
		return nil
	}
	isForeign := func(account string) bool { return account != "" && !caller.HasAccount(account) }
	if isForeign(step.Account) || isForeign(step.BatchAccount) {
		return offList
	}

	switch step.Slug {
	case action.DeleteSession, action.UploadFile:
		return nil // these act through no account
	case action.ListSessionFiles, action.GetSessionFile, action.UploadSessionFile, action.DeleteSessionFile:
		if session == nil || len(session.Accounts) == 0 {
			return unboundSession
		}
		for _, accounts := range session.Accounts {
			if slices.ContainsFunc(accounts, isForeign) {
				return offList
			}
		}
		return nil
	case action.UpdateSession:
		if session == nil || len(session.Accounts) == 0 {
			return unboundSession
		}
		for toolkit := range session.Accounts {
			if step.Account != "" && !slices.Contains(call.Binds, toolkit) {
				return unbinding
			}
		}
	}

	switch {
	case call.Via == action.ViaRoute, call.Via == action.ViaDirect, step.Toolkit == action.LifecycleToolkit:
	case step.AccountIsBound:
	case session == nil || len(session.Accounts[step.Toolkit]) == 0:
		return unboundSession
	default:
		bound := session.Accounts[step.Toolkit]
		if !slices.Contains(bound, step.Account) && slices.ContainsFunc(bound, isForeign) {
			return offList
		}
	}
	if step.Account == "" {
		return unnamed
	}
	return nil
}
