package why

import (
	"fmt"
	"slices"

	"github.com/belay/belay/internal/base/fspath"
)

// settingsPlaces has the usual places of the settings that an agent can get a filtered copy of, by the name that
// sandbox.tools or sandbox.cli_config takes.
var settingsPlaces = map[string]string{
	"~/.npmrc": "npm", "~/.yarnrc.yml": "yarn", "~/.config/pip": "pip", "~/.config/uv": "uv", "~/.netrc": "netrc",
	"~/.cargo/credentials.toml": "cargo", "~/.m2/settings.xml": "maven", "~/.gradle/gradle.properties": "gradle",
	"~/.claude": "claude", "~/.claude.json": "claude", "~/.codex": "codex", "~/.gemini": "gemini",
	"~/.config/opencode": "opencode", "~/.pi": "pi",
}

// preferSafeWay replaces the advice to share a path, where that would hand over a secret and belay has another way.
// It goes by the path's spelling, from "~/".
func (e *explainer) preferSafeWay(item *Item, path string) {
	switch {
	case fspath.Within(path, "~/.ssh") && e.Built.SSHAgent:
		item.Reason = "it is not shared, and ssh does not need it: the policy lends the ssh agent"
		item.Fix = ""
	case fspath.Within(path, "~/.ssh"):
		item.Fix = "set ssh_agent = true under [sandbox], which keeps the keys outside"
	case path == "~/.git-credentials":
		item.Fix = "run belay setup in the repository, which lets git use the login and keeps it outside"
	case path == "~/.gitconfig":
		item.Reason = "the agent has a copy in its own home, without the secrets"
		item.Fix = ""
	}
	for place, name := range settingsPlaces {
		if !fspath.Within(path, place) {
			continue
		}
		if slices.Contains(slices.Concat(e.Built.Tools, e.Built.CLIConfig), name) {
			item.Reason = fmt.Sprintf("it is not shared: the agent gets a copy of %s's settings, without the secrets", name)
			item.Fix = ""
		} else {
			item.Fix = fmt.Sprintf("run belay setup, which gives agents %s's settings and keeps the secrets outside", name)
		}
	}
}
