package console

import (
	"fmt"
	"net/http"
	"slices"
	"strconv"

	"github.com/firma-composio/caddy-firma/internal/adminapi"
	"github.com/firma-composio/caddy-firma/internal/audit"
)

func serveVerify(v visit) (verification, error) { return verificationOf(v.proxy, true), nil }

// serveAccept records that an operator has looked into a lost journal that the last check found.
func serveAccept(v visit) (verification, error) {
	seq, _ := strconv.ParseUint(v.URL.Query().Get("seq"), 10, 64) // 0 matches nothing
	last := verificationOf(v.proxy, false)
	isLoss := func(f audit.Fault) bool { return f.Lost == seq }
	if seq == 0 || last.Report == nil || !slices.ContainsFunc(last.Report.Faults, isLoss) {
		return last, adminapi.Errorf(http.StatusConflict, "the last check found no such loss")
	}
	event := audit.Event{
		Kind: audit.KindAccept, By: v.name, Through: seq, Detail: fmt.Sprintf("the lost journal at seq %d", seq),
	}
	if err := v.proxy.Acts.Loosen(event, func() error { return nil }); err != nil {
		return last, err
	}
	return serveVerify(v)
}

// acts is one page of operators' acts and of the log's own notes, newest first.
type acts struct {
	Acts []audit.Event `json:"acts"`
	paging
}

func serveActs(v visit) (page acts, err error) {
	page.paging, err = walkBack(v, func(found audit.RawRequest) (full bool) {
		if kind := audit.Kind(found.Lines[0].Member("kind")); kind != "" && kind != audit.KindCount {
			if event, err := found.Lines[0].Decode(); err == nil {
				page.Acts = append(page.Acts, event)
			}
		}
		return len(page.Acts) == maxRequests
	})
	return page, err
}
