package app

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/caddyserver/caddy/v2"
	"github.com/prometheus/client_golang/prometheus"

	"github.com/firma-composio/caddy-firma/internal/audit"
	"github.com/firma-composio/caddy-firma/internal/telemetry/metrics"
)

var (
	auditLag = prometheus.NewDesc("firma_audit_lag_seconds",
		"How long the oldest finished event has waited to be signed and written.", nil, nil)
	auditFailures = prometheus.NewDesc("firma_audit_failures_total",
		"Failures to write or sync the audit log.", nil, nil)
	auditHealthy = prometheus.NewDesc("firma_audit_healthy", "Whether the audit log can be written.", nil, nil)
	stateHealthy = prometheus.NewDesc("firma_state_healthy",
		"Whether the state store can be read and saved.", nil, nil)
	pending = prometheus.NewDesc("firma_approvals_pending",
		"Requests that wait for a person's decision.", nil, nil)
	resourceUsed = prometheus.NewDesc("firma_resource_used",
		"Rows of a table, connections, requests or buffered bytes in use.", []string{"proxy", "resource"}, nil)
	resourceFullness = prometheus.NewDesc("firma_resource_fullness_ratio",
		"How full a resource is, in all or for its largest agent.", []string{"proxy", "resource"}, nil)
)

// RegisterMetrics adds the process's metrics to a config's registry, unless they are there.
func RegisterMetrics(ctx caddy.Context) error {
	for _, collector := range append([]prometheus.Collector{gauges{}}, metrics.Collectors...) {
		err := ctx.GetMetricsRegistry().Register(collector)
		if _, again := errors.AsType[prometheus.AlreadyRegisteredError](err); err != nil && !again {
			return err
		}
	}
	return nil
}

// gauges reads the sites in force when it is scraped. Logs and stores outlive configs, and so do their figures.
type gauges struct{}

func (gauges) Describe(out chan<- *prometheus.Desc) {
	for _, desc := range []*prometheus.Desc{
		auditLag, auditFailures, auditHealthy, stateHealthy, pending, resourceUsed, resourceFullness,
	} {
		out <- desc
	}
}

func (gauges) Collect(out chan<- prometheus.Metric) {
	app := Live()
	if app == nil || len(app.Sites) == 0 {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), checkTimeout)
	defer cancel()
	gauge := func(desc *prometheus.Desc, value float64, labels ...string) {
		out <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value, labels...)
	}
	unready := app.unready(ctx)
	for part, desc := range map[string]*prometheus.Desc{"audit": auditHealthy, "state": stateHealthy} {
		if slices.Contains(unready, part) {
			gauge(desc, 0)
		} else {
			gauge(desc, 1)
		}
	}

	var lag, failures float64
	logs, approvals := map[*audit.Log]bool{}, map[string]bool{} // sites may share them
	for _, site := range app.Sites {
		if status := site.Log.Status(); !logs[site.Log] {
			logs[site.Log] = true
			lag, failures = max(lag, status.LagSeconds), failures+float64(status.Failures)
		}
		waiting, _ := site.Store.Pending(ctx) // an unreachable store is reported as unhealthy
		for _, approval := range waiting {
			approvals[approval.ID] = true
		}
		proxy := strings.TrimSuffix(strings.TrimPrefix(site.key(), "["), "]")
		for _, usage := range site.usage(ctx) {
			gauge(resourceUsed, float64(usage.Used), proxy, usage.Name)
			if usage.Bound > 0 {
				ofAgent := float64(usage.AgentUsed) / float64(max(usage.AgentBound, 1))
				gauge(resourceFullness, max(float64(usage.Used)/float64(usage.Bound), ofAgent), proxy, usage.Name)
			}
		}
	}
	gauge(auditLag, lag)
	gauge(pending, float64(len(approvals)))
	out <- prometheus.MustNewConstMetric(auditFailures, prometheus.CounterValue, failures)
}
