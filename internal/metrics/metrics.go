// Package metrics holds the process's counters. They belong to no config, so they
// survive reloads, and their labels come from fixed lists, never from a request.
package metrics

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/firma-composio/caddy-firma/internal/action"
	"github.com/firma-composio/caddy-firma/internal/audit"
)

var (
	decisions = prometheus.NewCounterVec(prometheus.CounterOpts{
		Name: "firma_decisions_total", Help: "Actions decided, by class, decision and reason.",
	}, []string{"class", "decision", "reason"})

	deciding = prometheus.NewHistogram(prometheus.HistogramOpts{
		Name: "firma_decision_duration_seconds", Help: "Time from a request's headers to its decision, any hold for approval included.",
		Buckets: prometheus.ExponentialBuckets(10e-6, 4, 12),
	})

	upstream = prometheus.NewHistogram(prometheus.HistogramOpts{
		Name: "firma_upstream_duration_seconds", Help: "Time from dispatch to the upstream's response headers.",
		Buckets: prometheus.ExponentialBuckets(1e-3, 3, 12),
	})
)

// Collectors are to be registered with each config's registry.
var Collectors = []prometheus.Collector{decisions, deciding, upstream}

// Decided counts one action.
func Decided(class action.Class, decision audit.Decision, reason string) {
	decisions.WithLabelValues(string(class), string(decision), reason).Inc()
}

// Deciding records how long a decision took.
func Deciding(took time.Duration) { deciding.Observe(took.Seconds()) }

// Upstream records how long an upstream took to answer.
func Upstream(took time.Duration) { upstream.Observe(took.Seconds()) }
