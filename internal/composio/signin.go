package composio

import (
	"github.com/go-json-experiment/json"

	"github.com/firma-composio/caddy-firma/internal/mcp"
)

// accountStatus is what the SDKs need of an account to wait for its sign-in. It lists what
// is kept, so that a secret in a field that Composio adds later is dropped too.
type accountStatus struct {
	ID         string `json:"id"`
	Alias      string `json:"alias,omitempty"`
	Status     string `json:"status"`
	IsDisabled bool   `json:"is_disabled"`
	CreatedAt  string `json:"created_at"`
	UpdatedAt  string `json:"updated_at"`
	Toolkit    struct {
		Slug string `json:"slug"`
	} `json:"toolkit"`
	AuthConfig struct {
		ID                string `json:"id"`
		AuthScheme        string `json:"auth_scheme,omitempty"`
		IsComposioManaged bool   `json:"is_composio_managed"`
		IsDisabled        bool   `json:"is_disabled"`
	} `json:"auth_config"`
}

// AccountStatus cuts a connected account down to its status. It reports false if the response is no account.
func AccountStatus(response []byte) (status []byte, ok bool) {
	var account accountStatus
	if json.Unmarshal(response, &account, mcp.Lenient) != nil || account.Status == "" {
		return nil, false
	}
	status, err := json.Marshal(struct {
		accountStatus
		// Reason is always null: the SDKs require it, and a provider's error may quote a token.
		Reason *string `json:"status_reason"`
	}{accountStatus: account}, mcp.Lenient)
	return status, err == nil
}
