package policycmd

import (
	"cmp"
	"slices"

	"github.com/spf13/cobra"

	"github.com/firma-composio/caddy-firma/internal/cli/project"
	"github.com/firma-composio/caddy-firma/internal/cli/term"
	"github.com/firma-composio/caddy-firma/internal/identity"
	"github.com/firma-composio/caddy-firma/internal/pipeline/enforce"
	"github.com/firma-composio/caddy-firma/internal/policy"
	"github.com/firma-composio/caddy-firma/internal/policy/tools/simulate"
	"github.com/firma-composio/caddy-firma/internal/spelling"
)

// choice is a policy to use in place of the project's: a profile, files, or both together.
type choice struct {
	profile  string
	patterns []string
	// base is the folder that the patterns start from.
	base string
	// tools is empty unless the command line overrides the option of that name.
	tools string
}

func policyFlags(cmd *cobra.Command) *choice {
	c := &choice{base: "."}
	cmd.Flags().StringArrayVarP(&c.patterns, "policy", "p", nil,
		"use this Cedar `file`, glob or folder instead of the config's policy (repeatable)")
	cmd.Flags().StringVar(&c.profile, "profile", "",
		"use this built-in policy instead of the config's, together with any files")
	project.ToolsFlag(cmd, &c.tools)
	return c
}

func (c *choice) isMade() bool { return c.profile != "" || len(c.patterns) > 0 }

func (c *choice) sources() (sources []policy.Source, err error) {
	if c.profile != "" {
		if sources, err = (enforce.Options{Profile: c.profile}).Sources(); err != nil {
			return nil, err
		}
	}
	for _, pattern := range c.patterns {
		if sources, err = policy.AppendSources(sources, c.base, pattern); err != nil {
			return nil, err
		}
	}
	return sources, nil
}

// compile compiles the choice against the engine's catalogs.
func (c *choice) compile(engine simulate.Engine) (*policy.Set, error) {
	sources, err := c.sources()
	if err != nil {
		return nil, err
	}
	return enforce.Options{TimeZone: engine.Rules.Policy.Zone.String()}.Compile(sources, engine.Rules.Tools)
}

// workspace is a project with the engine that a command judges by.
type workspace struct {
	simulate.Engine
	project *project.Project
	// files names the sources of the engine's policy.
	files []string
}

func (c *choice) open(cmd *cobra.Command) (w workspace, err error) {
	if w.project, err = project.Of(cmd); err != nil {
		return w, err
	}
	chosen := &project.Project{Proxy: w.project.Proxy, Decode: w.project.Decode, Enforce: w.project.Enforce}
	chosen.Decode.Tools = cmp.Or(c.tools, chosen.Decode.Tools)
	if c.isMade() {
		if chosen.Enforce.Policies, err = c.sources(); err != nil {
			return w, err
		}
	}
	sources, err := chosen.Enforce.Sources()
	if err != nil {
		return w, err
	}
	for _, source := range sources {
		w.files = append(w.files, source.Name)
	}
	w.Agents, w.Monitor = w.project.Proxy.Agents, w.project.Gate.Mode == "monitor"
	w.Engine.Engine, err = chosen.Engine(cmd.Context())
	return w, err
}

// runE makes a command's function of one that needs the chosen workspace.
func (c *choice) runE(run func(*cobra.Command, workspace, []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		w, err := c.open(cmd)
		if err != nil {
			return err
		}
		return run(cmd, w, args)
	}
}

func (w workspace) agentNames() (names []string) {
	for _, agent := range w.Agents {
		names = append(names, agent.Name)
	}
	return names
}

// credentialFlags adds the flags that say what is supposed of the caller's token.
func credentialFlags(cmd *cobra.Command, token *identity.Rights) {
	cmd.Flags().StringVar(&token.User, "bound-user", "", "suppose a credential that is bound to this `user`")
	cmd.Flags().Func("attr", "suppose a credential with this `NAME=VALUE` (repeatable)", token.AddAttribute)
}

// caller warns of a name that may be a slip, since an agent without a block gets the widest answer.
func (w workspace) caller(
	cmd *cobra.Command, agent, session string, token identity.Rights,
) (*identity.Capability, error) {
	caller, err := w.Caller(agent, session)
	if err != nil {
		return nil, err
	}
	if names := w.agentNames(); len(names) > 0 && !slices.Contains(names, caller.Agent) {
		term.Note(cmd, "Note: the config has no agent %q (the nearest is %q), "+
			"so it is judged as a token that grants everything.", agent, spelling.Nearest(agent, names))
	}
	return caller.Bind(token.User, token.Attributes)
}
