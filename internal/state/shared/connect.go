package shared

import (
	"cmp"
	"context"
	"crypto/x509"
	"errors"
	"net"
	"net/url"
	"strings"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/logging"
	"github.com/redis/go-redis/v9/maintnotifications"
)

// The client would print each failed dial to standard error; callers get the same error.
func init() { logging.Disable() }

var schemes = map[string]string{"redis": "redis", "rediss": "rediss", "valkey": "redis", "valkeys": "rediss"}

// Check reports what is wrong with the options, without connecting.
func (o Options) Check() error {
	_, err := clientOptions(o)
	return err
}

// clientOptions quotes no part of the URL in its errors: a mistyped one can have its password anywhere.
func clientOptions(o Options) (*redis.Options, error) {
	errForm := errors.New("the state URL must have the form redis://[user:password@]host[:port][/database], " +
		"or begin rediss://, valkey:// or valkeys://; percent-encode a password in it")
	address, err := url.Parse(o.URL)
	if err != nil || schemes[address.Scheme] == "" || address.Hostname() == "" ||
		address.RawQuery != "" || address.Fragment != "" {
		return nil, errForm
	}
	address.Scheme = schemes[address.Scheme]
	config, err := redis.ParseURL(address.String())
	if err != nil {
		return nil, errForm
	}
	if len(o.CA) > 0 {
		if config.TLSConfig == nil {
			return nil, errors.New("a CA for the state server needs a rediss:// or valkeys:// URL")
		}
		config.TLSConfig.RootCAs = x509.NewCertPool()
		if !config.TLSConfig.RootCAs.AppendCertsFromPEM(o.CA) {
			return nil, errors.New("the CA for the state server holds no PEM certificate")
		}
	}
	config.Password = cmp.Or(o.Password, config.Password)
	config.MaxRetries, config.DialerRetries = -1, 1
	config.DialTimeout, config.ContextTimeoutEnabled = callTimeout, true
	// The server runs one script at a time, so more connections would only add handshakes to a burst.
	config.PoolSize = 16
	config.Protocol, config.DisableIdentity = 2, true
	config.MaintNotificationsConfig = &maintnotifications.Config{Mode: maintnotifications.ModeDisabled}
	return config, nil
}

// greet runs before anything else on a new connection, so a restarted server is noticed before it admits a request.
func (s *Store) greet(ctx context.Context, conn *redis.Conn) error {
	// A server that hides its settings is taken not to sync.
	settings := conn.ConfigGet(ctx, "*append*").Val()
	durable := settings["appendonly"] == "yes" && settings["appendfsync"] == "always" &&
		settings["no-appendfsync-on-rewrite"] != "yes"
	_, err := s.run(ctx, conn, request{Op: "hello", Args: map[string]bool{"durable": durable}})
	return err
}

// serverError is a failure to get an answer from the server.
type serverError struct {
	text  string
	cause error
}

func (e *serverError) Error() string { return e.text }
func (e *serverError) Unwrap() error { return e.cause }

// explain names the server. It takes the password out, as a server echoes a command that it does not know.
func (s *Store) explain(err error) error {
	if _, done := errors.AsType[*serverError](err); done {
		return err
	}
	config, text := s.client.Options(), err.Error()
	if failed, ok := errors.AsType[*net.OpError](err); ok {
		text = failed.Op + ": " + failed.Err.Error() // without the local port, so that the log says it once
	}
	if config.Password != "" {
		text = strings.ReplaceAll(text, config.Password, "…")
	}
	return &serverError{"state server " + config.Addr + ": " + text, err}
}
