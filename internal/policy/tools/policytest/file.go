// Package policytest reads and runs tests of a policy, which docs/policy-tools.md describes.
package policytest

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"
)

// Version is the format of a test file, and Ending is how its name ends.
const (
	Version = 1
	Ending  = ".test.yaml"
)

// File is one file of cases.
type File struct {
	Name    string `yaml:"-"`
	Version int    `yaml:"version"`
	// Profile and Policy together are the policy under test. Without either it is the project's.
	Profile string `yaml:"profile"`
	Policy  words  `yaml:"policy"`
	// Home stands in for the project's.
	Home  words  `yaml:"home"`
	Who   who    `yaml:",inline"`
	Cases []step `yaml:"cases"`
}

// who is handed down from a file to its cases, and from a case to its steps.
type who struct {
	Agent           string `yaml:"agent"`
	Session         string `yaml:"session"`
	User            string `yaml:"user"`
	Account         string `yaml:"account"`
	ComposioSession string `yaml:"composio_session"`
	// BoundUser and Attributes are the credential's, where User is whom the call names.
	BoundUser  string            `yaml:"bound_user"`
	Attributes map[string]string `yaml:"attributes"`
}

func (w who) within(outer who) who {
	if w.Attributes == nil {
		w.Attributes = outer.Attributes
	}
	return who{
		cmp.Or(w.Agent, outer.Agent), cmp.Or(w.Session, outer.Session), cmp.Or(w.User, outer.User),
		cmp.Or(w.Account, outer.Account), cmp.Or(w.ComposioSession, outer.ComposioSession),
		cmp.Or(w.BoundUser, outer.BoundUser), w.Attributes,
	}
}

// call is a request, or a batch's child.
type call struct {
	Call string    `yaml:"call"`
	Args arguments `yaml:"args"`
	Text string    `yaml:"text"`
	// Result is the data that the tool returns.
	Result arguments `yaml:"result"`
}

type child struct {
	call    `yaml:",inline"`
	Account string `yaml:"account"`
}

// step is a case, or one of a case's Steps.
type step struct {
	line int

	Name  string  `yaml:"name"`
	Who   who     `yaml:",inline"`
	Steps []step  `yaml:"steps"`
	Batch []child `yaml:"batch"`
	call  `yaml:",inline"`

	At       moment `yaml:"at"`
	After    span   `yaml:"after"`
	Times    *int   `yaml:"times"`
	Approved bool   `yaml:"approved"`

	Expect string `yaml:"expect"`
	Rule   words  `yaml:"rule"`
}

const maxTimes = 100_000

// UnmarshalYAML refuses unknown keys, as do the others: a misspelt expectation must not pass.
func (f *File) UnmarshalYAML(node *yaml.Node) error {
	type plain File
	return decodeKnown(node, (*plain)(f))
}

func (c *child) UnmarshalYAML(node *yaml.Node) error {
	type plain child
	return decodeKnown(node, (*plain)(c))
}

func (s *step) UnmarshalYAML(node *yaml.Node) error {
	type plain step
	if err := decodeKnown(node, (*plain)(s)); err != nil {
		return err
	}
	s.line = node.Line
	switch hasCall, hasArguments := s.Call != "", s.Args != nil || s.Text != "" || s.Result != nil; {
	case s.Steps != nil &&
		(hasCall || hasArguments || s.Batch != nil || s.Expect != "" || s.Rule != nil || s.Times != nil || s.Approved):
		return mistake(node, "beside steps, give only the name, the caller and the time: the rest belongs on each step")
	case len(s.Steps) > 0:
		return nil
	case hasCall == (s.Batch != nil):
		return mistake(node, "give one of call, batch and steps")
	case s.Batch != nil && hasArguments:
		return mistake(node, "a batch's args belong on each of its calls")
	case s.Expect == "":
		return mistake(node, "say what to expect: allow, deny, needs_approval, pass or a reason code")
	case s.Times != nil && (*s.Times < 1 || *s.Times > maxTimes):
		return mistake(node, "times must be from 1 to %d", maxTimes)
	default:
		return nil
	}
}

var (
	yamlPosition = regexp.MustCompile(`line (\d+): (.*)`)
	yamlJargon   = strings.NewReplacer(
		"yaml: ", "",
		"cannot start any token", "cannot start any token: indent with spaces, and quote text that begins with @ or `",
		"cannot unmarshal !!", "cannot read the ",
		"into int", "as a number", "into bool", "as true or false", "into string", "as text",
		"into map[string]string", "as names with values",
		"into []string", "as a list", "into []policytest.step", "as a list", "into []policytest.child", "as a list",
	)
)

// Parse reads a test file. An error begins with its name and, where there is one, the line.
func Parse(name, text string) (*File, error) {
	var root yaml.Node
	decoder := yaml.NewDecoder(strings.NewReader(text))
	err := decoder.Decode(&root)
	if err == nil || errors.Is(err, io.EOF) { // an empty file lacks its version
		err = checkAliases(&root)
	}
	var version struct {
		Version int `yaml:"version"`
	}
	if err == nil && root.Decode(&version) == nil && version.Version != Version {
		return nil, fmt.Errorf("%s: this release reads test files that have the line `version: %d`", name, Version)
	}
	file := new(File)
	if err == nil {
		err = root.Decode(file)
	}
	switch {
	case err == nil && !errors.Is(decoder.Decode(new(yaml.Node)), io.EOF):
		return nil, fmt.Errorf("%s: what follows --- would not be run: keep one document in a file", name)
	case err == nil && len(file.Cases) == 0:
		return nil, fmt.Errorf("%s has no cases", name)
	case err == nil:
		file.Name = name
		return file, nil
	}
	message := yamlJargon.Replace(err.Error())
	if found := yamlPosition.FindStringSubmatch(message); found != nil {
		return nil, fmt.Errorf("%s:%s: %s", name, found[1], found[2])
	}
	return nil, fmt.Errorf("%s: %s", name, message)
}
