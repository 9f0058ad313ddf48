package audit

import (
	"github.com/firma-composio/caddy-firma/internal/audit"
	"github.com/firma-composio/caddy-firma/internal/pipeline/exchange"
	"github.com/firma-composio/caddy-firma/internal/storage/keystore"
)

var previewer = Stage{Selectors: audit.NewSelectors(keystore.Secret{}).InClear(true)}

// Preview returns the events that a judged request would get, and writes nothing.
func Preview(x *exchange.Exchange) []audit.Event { return previewer.describe(nil, x) }
