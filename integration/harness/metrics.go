package harness

import (
	"net/http"
	"strconv"
	"strings"
)

// Metrics scrapes the admin endpoint. A series is named as it is printed, labels included.
func (p *Proxy) Metrics() map[string]float64 {
	p.t.Helper()
	series := map[string]float64{}
	for line := range strings.Lines(p.Admin(http.MethodGet, "/metrics", "").Body) {
		if at := strings.LastIndexByte(line, ' '); at > 0 && line[0] != '#' {
			value, err := strconv.ParseFloat(strings.TrimSpace(line[at:]), 64)
			must(p.t, err)
			series[line[:at]] = value
		}
	}
	return series
}
