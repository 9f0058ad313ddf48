// Package term writes for people: colour and progress on a terminal only, and
// other people's text with its control characters escaped.
package term

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"text/tabwriter"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/spf13/cobra"
	xterm "golang.org/x/term"
)

// IsTerminal reports whether w is a terminal.
func IsTerminal(w io.Writer) bool {
	file, ok := w.(*os.File)
	return ok && xterm.IsTerminal(int(file.Fd()))
}

// Colour is an ANSI graphic rendition.
type Colour string

// The colours in use.
const (
	Bold   Colour = "1"
	Dim    Colour = "2"
	Red    Colour = "31"
	Green  Colour = "32"
	Yellow Colour = "33"
)

// Text escapes whatever in s would not print as itself on one line.
func Text(s string) string {
	// Plain ASCII takes a short way, because a query may print millions of fields.
	plain := 0
	for plain < len(s) && s[plain] >= ' ' && s[plain] <= '~' {
		plain++
	}
	if plain == len(s) {
		return s
	}
	var out strings.Builder
	for _, r := range s {
		if strconv.IsPrint(r) {
			out.WriteRune(r)
		} else {
			out.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		}
	}
	return out.String()
}

// Number writes n with its thousands apart.
func Number(n int) string { return humanize.Comma(int64(n)) }

// Count writes n with a noun, in the plural unless n is 1.
func Count(n int, noun string) string { return Number(n) + " " + english.PluralWord(n, noun, "") }

// Markup is text that is escaped already, and may be coloured.
type Markup string

// Format is fmt.Sprintf that escapes every argument but Markup.
func Format(format string, args ...any) Markup {
	safe := slices.Clone(args)
	for i, arg := range args {
		if _, isMarkup := arg.(Markup); !isMarkup {
			safe[i] = escaped{arg}
		}
	}
	return Markup(fmt.Sprintf(format, safe...))
}

type escaped struct{ value any }

func (e escaped) Format(out fmt.State, verb rune) {
	fmt.Fprint(out, Text(fmt.Sprintf(fmt.FormatString(out, verb), e.value)))
}

// Printer writes lines for people.
type Printer struct {
	out      io.Writer
	coloured bool
}

// NewPrinter colours only when w is a terminal and NO_COLOR is not set.
func NewPrinter(w io.Writer) Printer { return Printer{w, IsTerminal(w) && os.Getenv("NO_COLOR") == ""} }

// Paint escapes and colours text.
func (p Printer) Paint(c Colour, text string) Markup {
	if !p.coloured {
		return Markup(Text(text))
	}
	return Markup("\x1b[" + string(c) + "m" + Text(text) + "\x1b[0m")
}

// Line writes one line, as Format makes it. Show reports a failure to write.
func (p Printer) Line(format string, args ...any) { fmt.Fprintln(p.out, Format(format, args...)) }

// Table returns a printer that aligns tab-separated columns. Its lines are written at end.
func (p Printer) Table() (table Printer, end func()) {
	columns := tabwriter.NewWriter(p.out, 0, 0, 2, ' ', 0)
	return Printer{columns, p.coloured}, func() { _ = columns.Flush() }
}

// Note writes a line to a command's standard error.
func Note(cmd *cobra.Command, format string, args ...any) {
	NewPrinter(cmd.ErrOrStderr()).Line(format, args...)
}

// JSONFlag gives a command the flag --json.
func JSONFlag(cmd *cobra.Command) *bool { return cmd.Flags().Bool("json", false, "report as JSON") }

// JSON writes a report for --json.
func JSON[T any](cmd *cobra.Command, report T) error {
	text, err := json.Marshal(report, jsontext.WithIndent("  "), json.Deterministic(true))
	if err == nil {
		_, err = cmd.OutOrStdout().Write(append(text, '\n'))
	}
	return err
}

// Show writes a command's report, as JSON or else by its own function.
func Show[T any](cmd *cobra.Command, asJSON bool, report T, write func(Printer, T)) error {
	if asJSON {
		return JSON(cmd, report)
	}
	out := bufio.NewWriter(cmd.OutOrStdout())
	write(Printer{out, NewPrinter(cmd.OutOrStdout()).coloured}, report)
	return out.Flush()
}

// Print is Show for a report whose text is a few plain lines.
func Print[T any](cmd *cobra.Command, asJSON bool, report T, lines ...string) error {
	return Show(cmd, asJSON, report, func(p Printer, _ T) {
		for _, line := range lines {
			p.Line("%s", line)
		}
	})
}

// Progress is one line that rewrites itself. It is silent off a terminal and
// for work that ends quickly, and safe for concurrent use.
type Progress struct {
	out   io.Writer
	mu    sync.Mutex
	last  time.Time
	shown bool
}

// NewProgress reports to w, usually standard error.
func NewProgress(w io.Writer) *Progress {
	if !IsTerminal(w) {
		w = io.Discard
	}
	return &Progress{out: w, last: time.Now()}
}

// Set replaces the line, at most ten times a second.
func (p *Progress) Set(format string, args ...any) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if time.Since(p.last) >= 100*time.Millisecond {
		p.last, p.shown = time.Now(), true
		_, _ = fmt.Fprintf(p.out, "\r\x1b[K%s", Format(format, args...))
	}
}

// Done clears the line.
func (p *Progress) Done() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.shown {
		p.shown = false
		_, _ = io.WriteString(p.out, "\r\x1b[K")
	}
}
