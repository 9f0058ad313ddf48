package identity

import (
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/firma-composio/caddy-firma/internal/pipeline/action"
)

// LocalAgent is the caller without a credential, where one is let in.
const LocalAgent = "local"

// Agent is an agent block.
type Agent struct {
	// Name is the proxy user name and the Cedar principal's id.
	Name string `json:"name"`
	// Secret is the proxy password. Without one, the agent can only use tokens,
	// which this block then bounds. Write it as {env.NAME} or {file.PATH}.
	Secret string `json:"secret,omitempty"`
	// APIKey is this agent's own Composio key. Default: the proxy's.
	APIKey string `json:"api_key,omitempty"`
	// TrustedBackend keeps a history for each user that the agent's calls name. It is for code that picks the user
	// itself: an agent that can be talked into naming another user could leave its history behind. Default: false.
	TrustedBackend bool `json:"trusted_backend,omitempty"`
	Rights
}

// Capability returns what the block grants by itself.
func (a Agent) Capability() (*Capability, error) {
	c, err := New(a.Name, a.Name, a.Rights)
	if err == nil {
		c.APIKey, c.TrustedBackend = a.APIKey, a.TrustedBackend
	}
	return c, err
}

// Block returns the block of the named agent. For one that has none, it returns a block that holds every class.
func Block(agents []Agent, name string) (block Agent, exists bool) {
	if at := slices.IndexFunc(agents, func(a Agent) bool { return a.Name == name }); at >= 0 {
		return agents[at], true
	}
	return Agent{Name: name, Rights: Rights{Grant: []string{"*"}}}, false
}

// Directory turns credentials into capabilities under one config.
type Directory struct {
	agents map[string]*Capability
	local  *Capability // nil where a credential is required
	signer *Signer
	// bySecret is keyed by digest, so the time that a lookup takes says nothing about a secret.
	bySecret map[[sha256.Size]byte][]*Capability
	// issuers is by URL.
	issuers map[string]*trustedIssuer

	// Checking a signature costs more than a whole call, so tokens that passed are kept by digest.
	mu     sync.Mutex
	tokens map[[sha256.Size]byte]*Capability
}

const maxCachedTokens = 4096

// NewDirectory takes agents whose secrets are resolved. Loopback callers need no
// credential only when there are no agents and requireIdentity is false.
func NewDirectory(agents []Agent, requireIdentity bool, signer *Signer) (*Directory, error) {
	d := &Directory{
		agents: map[string]*Capability{}, signer: signer, issuers: map[string]*trustedIssuer{},
		bySecret: map[[sha256.Size]byte][]*Capability{}, tokens: map[[sha256.Size]byte]*Capability{},
	}
	for _, agent := range agents {
		if _, twice := d.agents[agent.Name]; twice {
			return nil, fmt.Errorf("agent %q is defined twice", agent.Name)
		}
		c, err := agent.Capability()
		if err != nil {
			return nil, err
		}
		if agent.Secret != "" {
			digest := sha256.Sum256([]byte(agent.Secret))
			d.bySecret[digest] = append(d.bySecret[digest], c)
		}
		c.signer, d.agents[agent.Name] = signer, c
	}
	if len(agents) > 0 || requireIdentity {
		return d, nil
	}
	var err error
	local, _ := Block(nil, LocalAgent)
	d.local, err = local.Capability()
	return d, err
}

// RequiresIdentity reports whether every caller needs a credential.
func (d *Directory) RequiresIdentity() bool { return d.local == nil }

// IsForAgents reports whether a credential is an agent's secret, a token of ours, or a token of a trusted issuer
// that names the proxy as its audience. It checks no issuer's signature, so it must only serve to refuse.
func (d *Directory) IsForAgents(credential string) bool {
	if d.bySecret[sha256.Sum256([]byte(credential))] != nil {
		return true
	}
	if issuer, claimed := d.issuerOf(credential); issuer != nil {
		return claimed.Audience.Contains(issuer.Audience)
	}
	_, err := d.signer.Read(credential)
	return !errors.Is(err, errNotOurs)
}

// Unauthenticated returns the refusal for a caller whose credential is no good.
func Unauthenticated(why string) *action.Refusal {
	return &action.Refusal{
		Code: action.Unauthenticated, Why: why,
		Fix: "start the agent with `caddy firma run`, " +
			"or put a valid credential in the proxy URL as http://AGENT:SECRET@host:port",
	}
}

// Identify returns the caller that sent these Proxy-Authorization values.
// Expiry and revocation change with time, so they are the caller's to check.
func (d *Directory) Identify(authorization []string, fromLoopback bool) (*Capability, *action.Refusal) {
	switch {
	case len(authorization) == 0 && d.local != nil && fromLoopback:
		return d.local, nil
	case len(authorization) == 0:
		return nil, Unauthenticated("the proxy needs a credential")
	case len(authorization) > 1:
		return nil, Unauthenticated(invalidCredential)
	}
	user, password := splitCredential(authorization[0])
	digest := sha256.Sum256([]byte(password))
	if c := d.agents[user]; slices.Contains(d.bySecret[digest], c) {
		return c, nil
	}
	return d.fromToken(password, digest)
}

// IdentifyKey is Identify for a secret or token that comes without an agent's name, as an API key does.
func (d *Directory) IdentifyKey(key string) (*Capability, *action.Refusal) {
	digest := sha256.Sum256([]byte(key))
	switch owners := d.bySecret[digest]; len(owners) {
	case 0:
		return d.fromToken(key, digest)
	case 1:
		return owners[0], nil
	default:
		return nil, Unauthenticated("several agents have this secret, so it does not say which is calling")
	}
}

const invalidCredential = "the proxy credential is not valid"

func splitCredential(header string) (user, password string) {
	scheme, value, _ := strings.Cut(header, " ")
	if strings.EqualFold(scheme, "Bearer") {
		return "", value
	}
	if pair, err := base64.StdEncoding.DecodeString(value); err == nil && strings.EqualFold(scheme, "Basic") {
		user, password, _ = strings.Cut(string(pair), ":")
	}
	return user, password
}

func (d *Directory) fromToken(text string, digest [sha256.Size]byte) (*Capability, *action.Refusal) {
	d.mu.Lock()
	c := d.tokens[digest]
	d.mu.Unlock()
	if c != nil && !c.Stale(time.Now()) {
		return c, nil
	}
	c, err := d.verify(text)
	switch why, isRejected := errors.AsType[rejection](err); {
	case isRejected:
		return nil, Unauthenticated(string(why))
	case errors.Is(err, ErrNoDeployment):
		return nil, action.Outage(action.StateUnavailable, ErrNoDeployment.Error())
	case errors.Is(err, errNoKeys):
		return nil, action.Outage(action.StateUnavailable, errNoKeys.Error())
	case err != nil:
		return nil, Unauthenticated(invalidCredential)
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if len(d.tokens) == maxCachedTokens {
		clear(d.tokens)
	}
	d.tokens[digest] = c
	return c, nil
}

func (d *Directory) verify(text string) (*Capability, error) {
	if issuer, _ := d.issuerOf(text); issuer != nil {
		return d.fromIssuer(issuer, text)
	}
	token, err := d.signer.Read(text)
	if err != nil {
		return nil, err
	}
	return d.capability(token)
}
