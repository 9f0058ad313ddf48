package gate

import (
	"strings"
	"testing"

	"github.com/firma-composio/caddy-firma/internal/state"
	"github.com/firma-composio/caddy-firma/modules/app"
)

func TestAMisspeltTableIsRefused(t *testing.T) {
	h := Handler{Tables: state.Bounds{"limitz": {PerAgent: 1}}, site: new(app.Site)}
	if err := h.provisionTables(); err == nil || !strings.Contains(err.Error(), `did you mean "limits"?`) {
		t.Errorf("got %v", err)
	}
}
