package identity

import (
	"crypto/ed25519"
	"crypto/rand"
	"errors"
	"fmt"
	"regexp"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"

	"github.com/firma-composio/caddy-firma/internal/storage/keystore"
)

// A token's audience is its format's version. One with a user or attributes has the second,
// so that a release which would ignore them refuses the token.
const (
	tokenAudience      = "firma/capability/v1"
	boundTokenAudience = "firma/capability/v2"
)

func (r Rights) audience() string {
	if r.User != "" || len(r.Attributes) > 0 || r.AskHosts {
		return boundTokenAudience
	}
	return tokenAudience
}

// MaxLifetime bounds a token's life, and so how long a revocation must be kept.
const MaxLifetime = 366 * 24 * time.Hour

// maxTokenSize keeps a token within what clients accept in a proxy URL.
const maxTokenSize = 8 << 10

// Token is what a signed token says. On the wire it is a JWT signed with EdDSA.
type Token struct {
	ID      string    `json:"id"`
	Agent   string    `json:"agent"`
	Session string    `json:"session"`
	Expires time.Time `json:"expires"`
	// Issued is zero for a token of the first release.
	Issued time.Time `json:"issued,omitzero"`
	// NeedsBlock says that the agent had a block when the token was issued, and that the token ends with it.
	NeedsBlock bool `json:"needs_block,omitzero"`
	Rights
}

type claims struct {
	jwt.Claims
	Session    string `json:"sid"`
	NeedsBlock bool   `json:"needs_block,omitempty"`
	// Issued is finer than iat, so that a token made just after a revocation of all earlier ones is not among them.
	Issued time.Time `json:"issued,omitzero"`
	Rights
}

// Signer signs and reads the tokens of one deployment.
type Signer struct {
	key        ed25519.PrivateKey
	mcpKey     keystore.Secret
	deployment func() (string, error)
}

// NewSigner returns the signer whose Ed25519 seed is the secret. Proxies that share Caddy's storage
// share the seed but not their revocations, so a token also names its deployment, as its issuer.
func NewSigner(seed keystore.Secret, deployment func() (id string, err error)) *Signer {
	return &Signer{ed25519.NewKeyFromSeed(seed[:]), seed.Derive("firma/mcp-session/v1"), deployment}
}

// ErrNoDeployment means that the state store could not give the deployment's id.
var ErrNoDeployment = errors.New("tokens are tied to the state store, which cannot be read")

func (s *Signer) issuer() (string, error) {
	id, err := s.deployment()
	if err != nil {
		return "", fmt.Errorf("%w: %w", ErrNoDeployment, err)
	}
	return id, nil
}

// Issue signs a token, which ends with its agent's block if there is one. Without a session, it starts one of its own.
func (d *Directory) Issue(agent, session string, rights Rights, lifetime time.Duration) (string, Token, error) {
	if lifetime < time.Second || lifetime > MaxLifetime {
		return "", Token{}, errors.New("a token's lifetime must be from one second to 366 days")
	}
	now := time.Now()
	token := Token{ID: rand.Text(), Agent: agent, Session: session, Rights: rights}
	token.Issued = now.UTC().Truncate(time.Microsecond)
	token.Expires = now.Add(lifetime).Round(time.Second)
	_, token.NeedsBlock = d.agents[agent]
	if token.Session == "" {
		token.Session = token.ID
	}
	if _, err := d.capability(token); err != nil {
		return "", Token{}, err
	}
	issuer, err := d.signer.issuer()
	if err != nil {
		return "", Token{}, err
	}
	signer, err := jose.NewSigner(jose.SigningKey{Algorithm: jose.EdDSA, Key: d.signer.key}, nil)
	if err != nil {
		return "", Token{}, err
	}
	text, err := jwt.Signed(signer).Claims(claims{
		Claims: jwt.Claims{
			ID: token.ID, Issuer: issuer, Subject: agent, Audience: jwt.Audience{rights.audience()},
			IssuedAt: jwt.NewNumericDate(now), Expiry: jwt.NewNumericDate(token.Expires),
		},
		Session: token.Session, NeedsBlock: token.NeedsBlock, Issued: token.Issued, Rights: rights,
	}).Serialize()
	if len(text) > maxTokenSize {
		return "", Token{}, fmt.Errorf("the token would be over %d bytes: put long lists in an agent block",
			maxTokenSize)
	}
	return text, token, err
}

var (
	errNotOurs         = errors.New("not a token that this proxy issued")
	errOtherDeployment = rejection("the token was issued by a proxy that has another state store")
)

// Read checks a token's signature and issuer, and returns what it says, expired or not.
func (s *Signer) Read(text string) (Token, error) {
	if len(text) > maxTokenSize {
		return Token{}, errNotOurs
	}
	parsed, err := jwt.ParseSigned(text, []jose.SignatureAlgorithm{jose.EdDSA})
	if err != nil {
		return Token{}, errNotOurs
	}
	var c claims
	if parsed.Claims(s.key.Public(), &c) != nil || !c.Audience.Contains(c.audience()) ||
		c.ID == "" || c.Expiry == nil {
		return Token{}, errNotOurs
	}
	if c.Issuer != "" { // the first release named none
		switch issuer, err := s.issuer(); {
		case err != nil:
			return Token{}, err
		case issuer != c.Issuer:
			return Token{}, errOtherDeployment
		}
	}
	return Token{
		ID: c.ID, Agent: c.Subject, Session: c.Session, Expires: c.Expiry.Time(),
		NeedsBlock: c.NeedsBlock, Issued: c.Issued, Rights: c.Rights,
	}, nil
}

// capability returns what a token holds within its agent's block.
func (d *Directory) capability(t Token) (*Capability, error) {
	c, err := New(t.Agent, t.Session, t.Rights)
	if err != nil {
		return nil, err
	}
	if block, ok := d.agents[t.Agent]; ok {
		own := c.bounds
		if c, err = block.Bind(t.User, t.Attributes); err != nil {
			return nil, err
		}
		c.Session, c.bounds = t.Session, append(own, c.bounds...)
	} else if t.NeedsBlock {
		return nil, errNotOurs // or removing an agent would free its tokens of the block's bounds
	}
	c.TokenID, c.Expires = t.ID, t.Expires
	c.Issued, c.signer = t.Issued, d.signer
	return c, nil
}

var tokenIDPattern = regexp.MustCompile(`^[A-Z2-7]{26}$`)

// IsTokenID reports whether id has the form of a token's.
func IsTokenID(id string) bool { return tokenIDPattern.MatchString(id) }
