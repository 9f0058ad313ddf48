package approval

import (
	"crypto/hmac"
	"errors"
	"fmt"
	"net/url"
	"strconv"
	"strings"
	"time"
)

// LinkPath is where a console serves the page for one request, with all that the page loads and calls.
const LinkPath = "/request/"

// LinkHolder is the name under which a decision by link is recorded. No approver's name can have a space.
const LinkHolder = "link holder"

// Errors of ReadLink.
var (
	ErrBadLink     = errors.New("this link is not valid")
	ErrExpiredLink = errors.New("this link has expired")
)

// ParseConsoleURL returns the address of a console as links begin with it.
func ParseConsoleURL(address string) (string, error) {
	parsed, err := url.Parse(address)
	if err != nil || parsed.Host == "" || parsed.Scheme != "https" && parsed.Scheme != "http" ||
		parsed.User != nil || strings.ContainsAny(address, "?#") {
		return "", fmt.Errorf("%q is not a console's address, such as https://firma.example.com", address)
	}
	return strings.TrimRight(parsed.String(), "/"), nil
}

// link puts its token in the fragment, which reaches no server's log and no link preview.
func (s *Service) link(request Request) string {
	claim := request.ID + "." + strconv.FormatInt(request.Expires.Unix()+1, 10)
	return s.ConsoleURL + LinkPath + "#" + claim + "." + s.linkKey.Sign(claim)
}

// ReadLink returns the id of the one request that a link's token opens.
func (s *Service) ReadLink(token string) (id string, err error) {
	id, rest, _ := strings.Cut(token, ".")
	expiry, signature, _ := strings.Cut(rest, ".")
	if s.ConsoleURL == "" || !hmac.Equal([]byte(signature), []byte(s.linkKey.Sign(id+"."+expiry))) {
		return "", ErrBadLink
	}
	if seconds, err := strconv.ParseInt(expiry, 10, 64); err != nil || time.Now().Unix() >= seconds {
		return "", ErrExpiredLink
	}
	return id, nil
}
