package console

import (
	"errors"
	"net/http"

	"github.com/firma-composio/caddy-firma/internal/adminapi"
	"github.com/firma-composio/caddy-firma/internal/approval"
	"github.com/firma-composio/caddy-firma/internal/approval/preview"
	"github.com/firma-composio/caddy-firma/internal/state"
)

// held is a pending request with its actions laid out.
type held struct {
	approval.Request
	// Summaries has one entry for each action.
	Summaries []preview.Summary `json:"summaries,omitempty"`
}

func layOut(request approval.Request) held {
	laidOut := held{Request: request}
	for i, a := range request.Actions {
		laidOut.Summaries = append(laidOut.Summaries, preview.Summarize(a.Arguments, a.Recipients, a.Outside))
		request.Actions[i].Arguments = nil
	}
	return laidOut
}

// visible takes from a viewer what the log would not tell them.
func (v visit) visible(requests []approval.Request, err error) ([]approval.Request, error) {
	if v.role < Approver {
		for i := range requests {
			requests[i].Actions = nil
			requests[i].User, requests[i].Note = "", ""
		}
	}
	return requests, err
}

// servePending leaves out the actions of the requests that the page says it has, since they can be large.
func servePending(v visit) (_ []held, err error) {
	var pending []approval.Request
	if v.role < Approver {
		pending, err = v.proxy.Approvals.Peek(v.Context())
	} else {
		pending, err = v.proxy.Approvals.Pending(v.Context(), v.URL.Query()["known"]...)
	}
	list := make([]held, len(pending))
	for i, request := range pending {
		list[i] = layOut(request)
	}
	return list, err
}

// serveRequests says what became of requests that the page still shows.
func serveRequests(v visit) ([]approval.Request, error) {
	const maxIDs = 200
	ids := v.URL.Query()["id"]
	return v.visible(v.proxy.Approvals.Lookup(v.Context(), ids[:min(len(ids), maxIDs)]...))
}

func serveRecent(v visit) ([]approval.Request, error) {
	return v.visible(v.proxy.Approvals.Recent(v.Context()))
}

func serveStanding(v visit) ([]approval.Standing, error) {
	return v.proxy.Approvals.Standing(v.Context())
}

func serveRevoke(v visit) (approval.Standing, error) {
	return v.proxy.Approvals.Revoke(v.Context(), v.id, v.name)
}

func serveDecision(approve bool) func(visit) (approval.Request, error) {
	return func(v visit) (decided approval.Request, err error) {
		decision, err := approval.ReadDecision(v.Body, approve, v.name)
		if err != nil {
			return decided, err
		}
		if decision.For != "" && v.role < Approver {
			const why = "a link decides its one request, and gives no standing approval"
			return decided, adminapi.Errorf(http.StatusForbidden, why)
		}
		decided, err = v.proxy.Approvals.Decide(v.Context(), v.id, decision)
		if errors.Is(err, state.ErrNoApproval) {
			return decided, adminapi.Errorf(http.StatusConflict, "%v", err)
		}
		return decided, err
	}
}
