package console

import (
	"sync"

	"github.com/firma-composio/caddy-firma/internal/adminapi"
	"github.com/firma-composio/caddy-firma/internal/identity"
	"github.com/firma-composio/caddy-firma/internal/policy/tools/matrix"
)

// configuredAgents names at least one agent. A name that is only in the log may be that of a removed agent.
func configuredAgents(p Proxy) (names []string) {
	for _, agent := range p.Agents {
		names = append(names, agent.Name)
	}
	if len(names) == 0 {
		names = append(names, identity.LocalAgent)
	}
	return names
}

// rowCache holds the columns that were last asked for, since the page asks every second.
var rowCache struct {
	sync.Mutex
	// config tells loads apart: each makes a new directory.
	config  *identity.Directory
	byAgent map[string][]matrix.Row
}

func cachedRows(p Proxy, agent identity.Agent) ([]matrix.Row, error) {
	rowCache.Lock()
	defer rowCache.Unlock()
	if rowCache.config != p.Directory || len(rowCache.byAgent) > 4*maxColumns {
		rowCache.config, rowCache.byAgent = p.Directory, map[string][]matrix.Row{}
	}
	if rows, ok := rowCache.byAgent[agent.Name]; ok {
		return rows, nil
	}
	caller, err := agent.Capability()
	if err != nil {
		return nil, adminapi.Invalid("%v", err)
	}
	rowCache.byAgent[agent.Name] = matrix.Of(p.Rules, caller)
	return rowCache.byAgent[agent.Name], nil
}
