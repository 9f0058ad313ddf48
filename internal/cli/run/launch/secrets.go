package launch

import (
	"bytes"
	"cmp"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/caddyserver/caddy/v2"
	"github.com/subosito/gotenv"

	"github.com/firma-composio/caddy-firma/internal/approval"
	"github.com/firma-composio/caddy-firma/internal/cli/project"
	"github.com/firma-composio/caddy-firma/internal/cli/run/clientenv"
	"github.com/firma-composio/caddy-firma/internal/storage/textfile"
	"github.com/firma-composio/caddy-firma/modules/app"
)

// Secrets are what the proxy may know and the command may not.
type Secrets struct {
	// Withheld names this process's variables that hold one.
	Withheld []string
	// Files are those that the config reads with {file.PATH}.
	Files []string
	// KeyFiles are the working folder's .env files that have a Composio key in them.
	KeyFiles []string
	// Unreadable are those that may set the key after a line that cannot be read.
	Unreadable []string

	// variables are the proxy's, by name.
	variables map[string]string
	values    []string
}

var (
	placeholders = regexp.MustCompile(`\{(env|file)\.([^{}"]+)\}`)
	// ordinary variables turn up in a config's paths, and no program does without them.
	ordinary = regexp.MustCompile(`^(HOME|PATH|PWD|USER|LOGNAME|TMPDIR|HOSTNAME|XDG_[A-Z_]+)$`)
	// keyShape finds the keys that are not in use, such as one in a comment, which must be hidden too.
	keyShape = regexp.MustCompile(`\b(?:ak|ck|uak|oak)_[\w-]{8,}`)
)

// shortest keeps a word such as "test" from counting as a secret wherever it occurs.
const shortest = 8

// FindSecrets gathers a project's secrets. The key is the environment's, or else that of a .env file.
func FindSecrets(p *project.Project) *Secrets {
	s := &Secrets{variables: map[string]string{}}
	for _, match := range placeholders.FindAllSubmatch(p.JSON, -1) {
		if name := string(match[2]); string(match[1]) == "file" {
			s.Files = append(s.Files, name)
		} else if !ordinary.MatchString(name) {
			s.variables[name] = os.Getenv(name)
		}
	}
	key := strings.TrimSpace(os.Getenv(clientenv.KeyVariable))
	s.values = append(s.values, key)
	for _, name := range []string{".env.local", ".env"} {
		key = cmp.Or(key, s.readDotenv(name))
	}
	s.variables[clientenv.KeyVariable] = key

	named := append([]string{"FIRMA_APPROVER_TOKEN"}, clientenv.OtherKeyVariables...)
	for _, name := range named {
		s.values = append(s.values, os.Getenv(name))
	}
	s.collect(map[string]any(p.Document))
	s.values = slices.DeleteFunc(s.values, func(value string) bool {
		return len(value) < shortest || value == clientenv.Placeholder
	})

	for _, entry := range os.Environ() {
		name, value, _ := strings.Cut(entry, "=")
		_, isProxys := s.variables[name]
		isCopy := slices.ContainsFunc(s.values, func(secret string) bool { return strings.Contains(value, secret) })
		if isProxys || slices.Contains(named, name) || isCopy && !ordinary.MatchString(name) {
			s.Withheld = append(s.Withheld, name)
		}
	}
	return s
}

// readDotenv notes the keys in a file, and returns the one that it sets.
func (s *Secrets) readDotenv(name string) (key string) {
	text, _ := os.ReadFile(name) // most folders have none
	// The error is never shown, since it quotes the line.
	variables, err := gotenv.StrictParse(bytes.NewReader(text))
	keys := keyShape.FindAllString(string(text), -1)
	if found := strings.TrimSpace(variables[clientenv.KeyVariable]); found != "" && found != clientenv.Placeholder {
		key, keys = found, append(keys, found)
	} else if err != nil && bytes.Contains(text, []byte(clientenv.KeyVariable)) {
		s.Unreadable = append(s.Unreadable, name)
	}
	if len(keys) > 0 {
		s.values, s.KeyFiles = append(s.values, keys...), append(s.KeyFiles, name)
	}
	return key
}

// collect notes the secrets in part of a config. It goes by the options' names, so that no site or module is missed.
func (s *Secrets) collect(part any) {
	items, _ := part.([]any)
	for _, item := range items {
		s.collect(item)
	}
	options, _ := part.(map[string]any)
	for name, option := range options {
		s.collect(option)
		value, _ := option.(string)
		isURL := name == "url" || name == "parent_proxy"
		if !isURL && !slices.Contains([]string{"api_key", "secret", "password", "token"}, name) {
			continue
		}
		if app.IsPlaceholder(value) {
			value, _ = caddy.NewReplacer().GetString(value[1 : len(value)-1])
		}
		if !isURL || strings.ContainsAny(value, "@?") || options["format"] == approval.FormatSlack {
			s.values = append(s.values, strings.TrimSpace(value))
		}
	}
}

// Redact returns a file's content with the placeholder for every secret, or false if it has none.
func (s *Secrets) Redact(path string) ([]byte, bool) {
	original, _ := textfile.Read(path) // nothing to redact
	text := original
	for _, secret := range s.values {
		text = bytes.ReplaceAll(text, []byte(secret), []byte(clientenv.Placeholder))
	}
	return text, !bytes.Equal(text, original)
}

func (s *Secrets) key() string { return s.variables[clientenv.KeyVariable] }
