package app

import (
	"context"
	"encoding/pem"
	"os"
	"slices"

	"github.com/firma-composio/caddy-firma/internal/adminapi"
	"github.com/firma-composio/caddy-firma/internal/telemetry/version"
)

// Status describes a site that is in force.
func (s *Site) Status(ctx context.Context) adminapi.Status {
	status := adminapi.Status{
		Version: version.Version, PID: os.Getpid(), Mode: s.mode(), Coverage: adminapi.Coverage(s.mode()),
		RequiresIdentity: s.Directory.RequiresIdentity(), InjectsKey: s.InjectsKey,
		RootCertificate: string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: s.Root.Raw})),
		Policy: adminapi.Policy{
			Digest: s.Rules.Policy.Digest(), Sources: s.PolicyNames, Rules: s.Rules.Policy.Len(),
		},
		Catalog:  DescribeCatalog(s.Rules.Tools, &s.Deprecations),
		Audit:    s.Log.Status(),
		State:    adminapi.State{Shared: s.SharedState, Healthy: true},
		Gateways: s.gatewayURLs(),
		Warnings: s.Warnings,
	}
	if len(s.Hosts.CoverageWarnings()) > 0 {
		status.Coverage = adminapi.Bypassed
	}
	status.Pauses = s.Store.Stops().Pauses()
	for _, address := range s.Listen {
		status.Listen = append(status.Listen, address.String())
	}
	for _, address := range s.App.Consoles {
		status.Consoles = append(status.Consoles, address.String())
	}
	for _, agent := range s.Agents {
		status.Agents = append(status.Agents, agent.Name)
	}
	if err := s.Store.Ping(ctx); err != nil {
		status.State.Healthy, status.State.Error = false, err.Error()
	}
	status.Usage = s.usage(ctx)
	status.Warnings = slices.Concat(status.Warnings, s.usageWarnings(status.Usage))
	if err := s.checkCA(); err != nil {
		status.CertificateError = err.Error()
	}
	return status
}
