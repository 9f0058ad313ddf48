package console

import (
	"slices"
	"strconv"
	"strings"

	"github.com/firma-composio/caddy-firma/internal/identity"
	"github.com/firma-composio/caddy-firma/internal/pipeline/action"
	"github.com/firma-composio/caddy-firma/internal/policy/tools/matrix"
)

const (
	// maxColumns is how many agents are shown side by side. The others are picked by name.
	maxColumns   = 4
	toolsPerPage = 100
)

// toolsPage is the part of the matrix that fits the filters: its toolkits in sum, and one page of its tools.
type toolsPage struct {
	// Agents and Toolkits are what the filters can choose from.
	Agents   []string `json:"agents"`
	Toolkits []string `json:"toolkits"`

	Columns []columnHead `json:"columns"`
	Groups  []toolGroup  `json:"groups"`
	Total   int          `json:"total"`
	Offset  int          `json:"offset"`
	PerPage int          `json:"per_page"`
	Tools   []toolRow    `json:"tools"`
}

// prospectCounts counts tools by what an agent can expect of them.
type prospectCounts map[string]int

type columnHead struct {
	Name string `json:"name"`
	// PolicyOnly says that no agent block bounds it, so its token may grant less than is shown.
	PolicyOnly bool           `json:"policy_only"`
	Counts     prospectCounts `json:"counts"`
}

type toolGroup struct {
	Toolkit string `json:"toolkit"`
	Total   int    `json:"total"`
	// Counts has an entry for each column.
	Counts []prospectCounts `json:"counts"`
}

type toolRow struct {
	Slug  string         `json:"slug"`
	Class action.Class   `json:"class"`
	Also  []action.Class `json:"also,omitempty"`
	Cells []toolCell     `json:"cells"`
}

type toolCell struct {
	Prospect   string   `json:"prospect"`
	Rules      []string `json:"rules,omitempty"`
	Needs      []string `json:"needs,omitempty"`
	Capability string   `json:"capability,omitempty"`
}

func serveTools(v visit) (toolsPage, error) {
	query := v.URL.Query()
	page := toolsPage{Agents: configuredAgents(v.proxy), PerPage: toolsPerPage}
	shown := page.Agents[:min(len(page.Agents), maxColumns)]
	if agent := query.Get("agent"); agent != "" {
		shown = []string{agent}
	}
	columns := make([][]matrix.Row, len(shown))
	for i, name := range shown {
		agent, hasBlock := identity.Block(v.proxy.Agents, name)
		var err error
		if columns[i], err = cachedRows(v.proxy, agent); err != nil {
			return page, err
		}
		page.Columns = append(page.Columns, columnHead{name, !hasBlock, prospectCounts{}})
	}

	number, _ := strconv.ParseUint(query.Get("page"), 10, 16) // the first, if there is none
	page.Offset = max(int(number)-1, 0) * toolsPerPage
	filter := toolFilter{query.Get("toolkit"), query.Get("prospect"), wordsOf(query.Get("text"))}
	rows := make([]matrix.Row, len(columns))
	for at, tool := range columns[0] {
		if at == 0 || tool.Toolkit != columns[0][at-1].Toolkit {
			page.Toolkits = append(page.Toolkits, tool.Toolkit)
		}
		for i := range columns {
			rows[i] = columns[i][at]
		}
		if filter.matches(rows) {
			page.add(rows)
		}
	}
	return page, nil
}

type toolFilter struct {
	toolkit, prospect string
	words             []string
}

// matches takes one tool's row from each column.
func (f toolFilter) matches(rows []matrix.Row) bool {
	tool := &rows[0]
	hasProspect := func(row matrix.Row) bool { return string(row.Decision) == f.prospect }
	if f.toolkit != "" && f.toolkit != tool.Toolkit || f.prospect != "" && !slices.ContainsFunc(rows, hasProspect) {
		return false
	}
	if len(f.words) == 0 {
		return true
	}
	texts := []string{tool.Slug, string(tool.Class), join(tool.Also, " ")}
	for _, row := range rows {
		texts = append(texts, row.Rules...)
	}
	return hasWords(strings.ToLower(strings.Join(texts, " ")), f.words)
}

// add takes one tool's row from each column. Tools come sorted by toolkit.
func (p *toolsPage) add(rows []matrix.Row) {
	tool := &rows[0]
	if len(p.Groups) == 0 || p.Groups[len(p.Groups)-1].Toolkit != tool.Toolkit {
		group := toolGroup{Toolkit: tool.Toolkit}
		for range rows {
			group.Counts = append(group.Counts, prospectCounts{})
		}
		p.Groups = append(p.Groups, group)
	}
	group := &p.Groups[len(p.Groups)-1]
	for i, row := range rows {
		group.Counts[i][string(row.Decision)]++
		p.Columns[i].Counts[string(row.Decision)]++
	}
	if p.Total >= p.Offset && len(p.Tools) < toolsPerPage {
		listed := toolRow{Slug: tool.Slug, Class: tool.Class, Also: tool.Also}
		for _, row := range rows {
			listed.Cells = append(listed.Cells, toolCell{string(row.Decision), row.Rules, row.Needs, row.Capability})
		}
		p.Tools = append(p.Tools, listed)
	}
	group.Total++
	p.Total++
}
