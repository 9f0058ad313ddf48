package policy

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/agnivade/levenshtein"
	"github.com/cedar-policy/cedar-go"
	"github.com/cedar-policy/cedar-go/x/exp/ast"

	"github.com/firma-composio/caddy-firma/internal/spelling"
	"github.com/firma-composio/caddy-firma/internal/storage/textfile"
)

// statement is a rule as it was written.
type statement struct {
	*cedar.Policy
	// text runs from the rule's first token to the next rule's.
	text string
}

func (s statement) tree() *ast.Policy { return (*ast.Policy)(s.AST()) }

func (s statement) place() string {
	return s.Position().Filename + ":" + strconv.Itoa(s.Position().Line)
}

// parse returns the source's text, without byte-order mark or CRLF, and its rules.
func parse(source Source) (string, []statement, error) {
	decoded, err := textfile.Decode([]byte(source.Text))
	if err != nil {
		return "", nil, fmt.Errorf("%s: %w", source.Name, err)
	}
	text := strings.ReplaceAll(string(decoded), "\r\n", "\n")
	if at := loneReturn.FindStringIndex(text); at != nil {
		// An editor may show a new line here, while Cedar's comment would run on and hide a rule.
		return "", nil, fmt.Errorf("%s:%d: stray carriage return: save the file with LF or CRLF line ends",
			source.Name, 1+strings.Count(text[:at[0]], "\n"))
	}
	list, err := cedar.NewPolicyListFromBytes(source.Name, []byte(text))
	if err != nil {
		return "", nil, syntaxError(source.Name, err)
	}
	statements, end := make([]statement, len(list)), len(text)
	for i, p := range slices.Backward(list) {
		statements[i] = statement{p, text[p.Position().Offset:end]}
		end = p.Position().Offset
	}
	return text, statements, nil
}

var (
	loneReturn     = regexp.MustCompile(`\r[^\r\n]`)
	syntaxPosition = regexp.MustCompile(`(?s)<input>:(\d+):\d+(?: ("(?:[^"\\]|\\.)*"))?: (.*)`)
	syntaxCulprit  = regexp.MustCompile("(?:got |effect: |^`)(\\w+)")
	keywords       = strings.Fields(`permit forbid when unless principal action resource context like
		contains containsAll containsAny isEmpty hasTag getTag true false`)
)

// syntaxError rewords the parser's error, which has its position only as text.
func syntaxError(file string, err error) error {
	parts := syntaxPosition.FindStringSubmatch(err.Error())
	if parts == nil {
		return fmt.Errorf("%s: %w", file, err)
	}
	line := parts[1]
	token := parts[2]
	message := strings.TrimPrefix(parts[3], "exact ")
	if wanted, ended := strings.CutPrefix(message, "got  want "); ended {
		return fmt.Errorf("%s:%s: syntax error: the file ends where %q is expected", file, line, wanted)
	}
	culprit := strings.Trim(token, `"`)
	if named := syntaxCulprit.FindStringSubmatch(message); named != nil {
		culprit = named[1]
	} else if token != "" {
		message += " near " + token
	}
	if nearest := spelling.Nearest(culprit, keywords); nearest != culprit &&
		levenshtein.ComputeDistance(culprit, nearest) <= 2 {
		message += fmt.Sprintf(", did you mean %q?", nearest)
	}
	return fmt.Errorf("%s:%s: syntax error: %s", file, line, message)
}

// wordError is a mistake in one word of a rule, by which its line can be found.
type wordError struct {
	word string
	error
}

func badWord(word, format string, args ...any) error {
	return wordError{word, fmt.Errorf(format, args...)}
}

// blame puts the error on a word, if there is one.
func blame(word string, err error) error {
	if err == nil {
		return nil
	}
	return wordError{word, err}
}

// locate puts the file and line before err: the line of the faulty word, or else the rule's first.
func (s statement) locate(err error) error {
	line := s.Position().Line
	if mistake, ok := errors.AsType[wordError](err); ok {
		for _, spelling := range []string{`"` + mistake.word + `"`, mistake.word} {
			if at := strings.Index(s.text, spelling); at >= 0 {
				line += strings.Count(s.text[:at], "\n")
				break
			}
		}
	}
	return fmt.Errorf("%s:%d: %w", s.Position().Filename, line, err)
}
