package auditcmd

import (
	"bufio"
	"io"
	"strconv"
	"strings"
	"time"

	"github.com/firma-composio/caddy-firma/internal/audit"
	"github.com/firma-composio/caddy-firma/internal/cli/term"
)

const linesUsage = "print the signed lines as they are, one JSON object each"

var decisionColours = map[audit.Decision]term.Colour{
	audit.Allow: term.Green, audit.Deny: term.Red, audit.Abort: term.Yellow, audit.WouldDeny: term.Yellow,
}

// printer writes one line for each event.
type printer struct {
	*bufio.Writer
	asJSON, terminal bool
	style            term.Printer
	row              []byte
}

func newPrinter(w io.Writer, asJSON bool) *printer {
	return &printer{
		Writer: bufio.NewWriterSize(w, 64<<10), asJSON: asJSON, terminal: term.IsTerminal(w), style: term.NewPrinter(w),
	}
}

func (p *printer) print(line *audit.Line) error {
	switch {
	case !p.asJSON:
		p.row = p.describe(p.row[:0], &line.Event)
	case p.terminal: // the proxy writes only ASCII, but these lines are unverified
		p.row = appendSafe(p.row[:0], string(line.Text))
	default:
		p.row = append(p.row[:0], line.Text...)
	}
	p.row = append(p.row, '\n')
	_, err := p.Write(p.row)
	return err
}

func (p *printer) describe(row []byte, e *audit.Event) []byte {
	row = append(e.Time.Local().AppendFormat(row, time.DateTime), "  "...)
	switch e.Kind {
	case "":
	case audit.KindCount:
		row = strconv.AppendInt(p.label(row, string(e.Decision), term.Red), e.Count, 10)
		return appendSafe(append(row, " counted as "...), e.Reason)
	default:
		if e.IsAct() {
			return p.describeAct(row, e)
		}
		return appendSafe(p.label(row, string(e.Kind), term.Yellow), e.Detail)
	}
	colour, ok := decisionColours[e.Decision]
	if !ok {
		colour = term.Dim
	}
	row = appendSafe(p.label(row, string(e.Decision), colour), e.Agent)
	row = appendField(row, e.Resource)
	if e.BatchSize > 1 {
		row = strconv.AppendInt(append(row, " ("...), int64(e.BatchIndex+1), 10)
		row = append(strconv.AppendInt(append(row, " of "...), int64(e.BatchSize), 10), ')')
	}
	row = appendField(appendField(row, string(e.Class)), e.Reason)
	if e.Decision != audit.Allow && len(e.Policies) > 0 {
		row = append(appendSafe(append(row, " ["...), strings.Join(e.Policies, ", ")), ']')
	}
	if e.Trial != nil && e.Trial.Would != "" {
		row = appendField(row, "trial would "+string(e.Trial.Would))
	}
	if e.Approval != nil {
		row = appendField(row, "approved by "+e.Approval.By)
	}
	if e.Outcome != audit.Responded {
		return appendField(row, string(e.Outcome))
	}
	row = strconv.AppendInt(append(row, "  "...), int64(e.Status), 10)
	return append(strconv.AppendInt(append(row, " in "...), e.Duration.Milliseconds(), 10), " ms"...)
}

func (p *printer) describeAct(row []byte, e *audit.Event) []byte {
	row = appendSafe(p.label(row, string(e.Kind), term.Yellow), "by "+e.By)
	for _, field := range [][2]string{
		{"agent ", e.Agent}, {"user ", e.User}, {"request ", e.ApprovalID}, {"token ", e.TokenID}, {"", e.Resource},
		{"", e.Detail}, {"policy ", e.PolicyDigest}, {"catalog ", e.CatalogDigest},
	} {
		if field[1] != "" {
			row = appendField(row, field[0]+field[1])
		}
	}
	if e.Outcome == audit.Done {
		return row
	}
	return appendField(row, string(e.Outcome))
}

// label appends a coloured word, padded to the longest decision.
func (p *printer) label(row []byte, word string, colour term.Colour) []byte {
	row = append(row, p.style.Paint(colour, word)...)
	return append(row, "            "[min(len(word), len(audit.WouldDeny)):]...)
}

func appendField(row []byte, text string) []byte {
	if text == "" {
		return row
	}
	return appendSafe(append(row, "  "...), text)
}

func appendSafe(row []byte, text string) []byte { return append(row, term.Text(text)...) }
