package record

import (
	"github.com/firma-composio/caddy-firma/internal/audit"
	"github.com/firma-composio/caddy-firma/internal/exchange"
	"github.com/firma-composio/caddy-firma/internal/vault"
)

var previewer = Stage{Selectors: audit.NewSelectors(vault.Secret{}), Clear: true}

// Preview returns the events that a judged request would get, and writes nothing.
func Preview(x *exchange.Exchange) []audit.Event { return previewer.describe(nil, x) }
