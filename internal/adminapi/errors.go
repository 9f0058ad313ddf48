package adminapi

import (
	"errors"
	"fmt"
	"io"
	"net/http"

	"github.com/go-json-experiment/json"

	"github.com/firma-composio/caddy-firma/internal/state"
)

type statusError struct {
	error
	status int
}

// Errorf returns an error that the admin API and the console answer with an HTTP status.
func Errorf(status int, format string, args ...any) error {
	return statusError{fmt.Errorf(format, args...), status}
}

// Invalid is Errorf for a request that cannot be taken as it was put.
func Invalid(format string, args ...any) error { return Errorf(http.StatusBadRequest, format, args...) }

// HTTPStatus returns the status for an error. One without its own comes from the state or the log.
func HTTPStatus(err error) int {
	if known, ok := errors.AsType[statusError](err); ok {
		return known.status
	}
	if errors.Is(err, state.ErrNoApproval) {
		return http.StatusNotFound
	}
	return http.StatusServiceUnavailable
}

// ReadBody decodes a request's body, and refuses a member that Body does not have.
func ReadBody[Body any](r *http.Request) (body Body, err error) {
	if err := json.UnmarshalRead(io.LimitReader(r.Body, 1<<20), &body, json.RejectUnknownMembers(true)); err != nil {
		return body, Invalid("%v", err)
	}
	return body, nil
}
