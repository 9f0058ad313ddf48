package identity

import (
	"cmp"
	"crypto/sha256"
	"encoding/base32"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/go-jose/go-jose/v4/jwt"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/firma-composio/caddy-firma/internal/jsontree"
)

// Issuer is an identity provider whose JWTs are accepted as credentials.
//
// A claim is named as the token spells it. A name that begins with a slash is a JSON Pointer,
// such as /kubernetes.io/namespace.
type Issuer struct {
	// URL is the iss of its tokens, and where its OpenID configuration is found.
	URL string `json:"url"`
	// Audience must be in a token's aud.
	Audience string `json:"audience"`
	// Agents say which agent a token is. The first that fits decides, and a token that none fits is refused.
	Agents []AgentMapping `json:"agents"`
	// UserClaim holds the user that a token is bound to. Default: tokens are bound to no user.
	UserClaim string `json:"user_claim,omitempty"`
	// AttributeClaims gives the claim that holds each attribute. A token that lacks one is refused. Default: none.
	AttributeClaims map[string]string `json:"attribute_claims,omitempty"`
	KeySource
}

// AgentMapping gives tokens the rights of an agent block.
type AgentMapping struct {
	// Name is that of the agent block.
	Name string `json:"name"`
	// Claim must equal Value, or be a list that holds it. Default: every token fits.
	Claim string `json:"claim,omitempty"`
	Value string `json:"value,omitempty"`
}

// Check reports what is wrong with the issuer, apart from the rest of the config.
func (i *Issuer) Check() error {
	switch {
	case i.Audience == "":
		return errors.New("it needs an audience, or a token meant for any other service would be accepted")
	case len(i.Agents) == 0:
		return errors.New("it needs an agent, whose block says what its tokens may do")
	case slices.ContainsFunc(i.Agents, func(m AgentMapping) bool { return (m.Claim == "") != (m.Value == "") }):
		return errors.New("an agent takes a claim together with its value, or neither")
	}
	for name, claim := range i.AttributeClaims {
		if err := checkAttribute(name, claim); err != nil {
			return err
		}
	}
	_, err := newKeySet(i.URL, i.KeySource, nil)
	return err
}

type trustedIssuer struct {
	Issuer
	keys *keySet
}

// Trust makes the directory accept an issuer's tokens. It must be called before the directory is used,
// and fetches nothing. Report is told why the issuer's keys could not be fetched.
func (d *Directory) Trust(issuer Issuer, report func(error)) error {
	if d.issuers[issuer.URL] != nil {
		return errors.New("it is defined twice")
	}
	if err := issuer.Check(); err != nil {
		return err
	}
	for _, mapping := range issuer.Agents {
		if _, ok := d.agents[mapping.Name]; !ok {
			return fmt.Errorf("agent %q has no block to say what its tokens may do", mapping.Name)
		}
	}
	keys, err := newKeySet(issuer.URL, issuer.KeySource, report)
	d.issuers[issuer.URL] = &trustedIssuer{issuer, keys}
	return err
}

// maxJWTSize leaves room for a provider's lists of groups.
const maxJWTSize = 32 << 10

// issuerOf returns the issuer that a token claims to be from, if it is a trusted one. Nothing is verified.
func (d *Directory) issuerOf(text string) (issuer *trustedIssuer, claimed jwt.Claims) {
	if len(d.issuers) == 0 || len(text) > maxJWTSize {
		return nil, claimed
	}
	parsed, err := jwt.ParseSigned(text, signatureAlgorithms)
	if err != nil || parsed.UnsafeClaimsWithoutVerification(&claimed) != nil {
		return nil, claimed
	}
	return d.issuers[claimed.Issuer], claimed
}

// rejection says why a token is no good, in words that hold nothing of it.
type rejection string

func (r rejection) Error() string { return string(r) }

func (d *Directory) fromIssuer(issuer *trustedIssuer, text string) (*Capability, error) {
	token, recheck, err := issuer.keys.verify(text, issuer.Audience)
	if err != nil {
		return nil, err
	}
	var payload jsontext.Value
	unreadable := token.Claims(&payload)
	claims, err := jsontree.Parse(payload)
	if cmp.Or(unreadable, err) != nil {
		return nil, rejection("the token's claims cannot be read")
	}
	at := slices.IndexFunc(issuer.Agents, func(m AgentMapping) bool { return m.fits(claims) })
	if at < 0 {
		return nil, rejection("the token's claims fit none of its issuer's agents")
	}
	user, attributes, err := issuer.holder(claims)
	if err != nil {
		return nil, err
	}
	// The session stays the block's, so that a fresh token does not start a fresh history.
	c, err := d.agents[issuer.Agents[at].Name].Bind(user, attributes)
	if err != nil {
		return nil, rejection(err.Error())
	}
	// The id comes from the claims, since one token can have several signatures and spellings.
	digest := sha256.Sum256(payload)
	c.TokenID = base32.StdEncoding.EncodeToString(digest[:])[:26]
	c.Issued, c.Expires = token.IssuedAt, token.Expiry
	c.recheck = recheck
	return c, nil
}

func (m AgentMapping) fits(claims jsontree.Value) bool {
	if m.Claim == "" {
		return true
	}
	value := claimAt(claims, m.Claim)
	for element := range value.Elements() {
		if claimText(element) == m.Value {
			return true
		}
	}
	return claimText(value) == m.Value
}

// holder refuses a token that lacks a claim, which would otherwise be bound to nobody or escape a rule.
func (i *Issuer) holder(claims jsontree.Value) (user string, attributes map[string]string, err error) {
	read := func(name string) string {
		text := claimText(claimAt(claims, name))
		if text == "" {
			err = rejection(fmt.Sprintf("the token has no single value in the claim %q", name))
		} else if strings.TrimPrefix(name, "/") == "email" && claimText(claims.Get("email_verified")) == "false" {
			err = rejection("the token's email is not verified")
		}
		return text
	}
	if i.UserClaim != "" {
		user = read(i.UserClaim)
	}
	attributes = map[string]string{}
	for name, claim := range i.AttributeClaims {
		attributes[name] = read(claim)
	}
	return user, attributes, err
}

func claimAt(claims jsontree.Value, name string) jsontree.Value {
	if !strings.HasPrefix(name, "/") {
		return claims.Get(name)
	}
	for key := range jsontext.Pointer(name).Tokens() {
		claims = claims.Get(key)
	}
	return claims
}

func claimText(value jsontree.Value) string {
	if kind := value.Kind(); kind == jsontree.Number || kind == jsontree.Bool {
		return string(value.Raw())
	}
	return value.Text()
}
