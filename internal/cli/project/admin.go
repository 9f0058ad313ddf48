package project

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/http"
	"net/url"
	"strings"
	"syscall"

	"github.com/caddyserver/caddy/v2"
	"github.com/go-json-experiment/json"

	"github.com/firma-composio/caddy-firma/internal/adminapi"
	"github.com/firma-composio/caddy-firma/modules/app"
)

var (
	// ErrNotRunning means that nothing answers at the admin endpoint.
	ErrNotRunning = errors.New("the proxy is not running")
	// ErrAdminOff means that the config has no admin endpoint.
	ErrAdminOff = errors.New("turns the admin endpoint off, and this command needs it")
)

// AdminAddress returns the admin endpoint that the config names.
func (p *Project) AdminAddress() (caddy.NetworkAddress, error) {
	settings := cmp.Or(p.Config.Admin, &caddy.AdminConfig{})
	if settings.Disabled {
		return caddy.NetworkAddress{}, fmt.Errorf("%s %w", p.Path, ErrAdminOff)
	}
	return app.ParseAdminAddress(settings.Listen)
}

// Status asks the running proxy for its status.
func (p *Project) Status(ctx context.Context) (adminapi.Status, error) {
	return Get[adminapi.Status](ctx, p, adminapi.StatusPath)
}

// Get fetches and decodes a response of the admin API.
func Get[Result any](ctx context.Context, p *Project, path string) (Result, error) {
	return call[Result](ctx, p, http.MethodGet, path, nil)
}

// Post sends a body as JSON and decodes the response. Use struct{} where either is empty.
func Post[Result, Body any](ctx context.Context, p *Project, path string, body Body) (result Result, err error) {
	encoded, err := json.Marshal(body)
	if err != nil {
		return result, err
	}
	return call[Result](ctx, p, http.MethodPost, path, encoded)
}

func call[Result any](ctx context.Context, p *Project, method, path string, body []byte) (result Result, err error) {
	address, err := p.AdminAddress()
	if err != nil {
		return result, err
	}
	target := url.URL{Scheme: "http", Host: "127.0.0.1", Path: path}
	if !address.IsUnixNetwork() {
		target.Host = address.JoinHostPort(0)
	}
	if len(p.Listen) > 0 && strings.HasPrefix(path, "/firma/") {
		if listen, err := caddy.ParseNetworkAddress(caddy.NewReplacer().ReplaceAll(p.Listen[0], "")); err == nil {
			target.RawQuery = url.Values{"proxy": {listen.String()}}.Encode()
		}
	}
	request, err := http.NewRequestWithContext(ctx, method, target.String(), bytes.NewReader(body))
	if err != nil {
		return result, err
	}
	request.Header.Set("Content-Type", "application/json")
	if !address.IsUnixNetwork() {
		request.Header.Set("Origin", "http://"+target.Host)
	}
	if p.Bearer != "" {
		request.Header.Set("Authorization", "Bearer "+p.Bearer)
	}

	transport := &http.Transport{DisableKeepAlives: true}
	transport.DialContext = func(ctx context.Context, _, _ string) (net.Conn, error) {
		conn, err := new(net.Dialer).DialContext(ctx, address.Network, address.JoinHostPort(0))
		if errors.Is(err, syscall.ECONNREFUSED) || errors.Is(err, fs.ErrNotExist) {
			return nil, fmt.Errorf("%w: %s", ErrNotRunning, p.startHint())
		} else if err != nil {
			return nil, fmt.Errorf("%w, or is out of this user's reach: %w", ErrNotRunning, err)
		}
		return conn, nil
	}
	response, err := transport.RoundTrip(request)
	if err != nil {
		return result, err
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	if err != nil {
		return result, err
	}
	if response.StatusCode != http.StatusOK {
		var failure struct {
			Error string `json:"error"`
		}
		_ = json.Unmarshal(text, &failure) // the status stands in for a body that is not Caddy's
		return result, errors.New(cmp.Or(failure.Error, "the admin endpoint answered "+response.Status))
	}
	if len(text) > 0 {
		err = json.Unmarshal(text, &result)
	}
	return result, err
}
