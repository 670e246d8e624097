package profile

import "slices"

// Config says which of the user's files set a harness up. Its paths are relative to the home.
type Config struct {
	// Places are the folders and files that hold all the others. Each maps to where the harness looks if a
	// variable is set, such as "$CODEX_HOME", or to "".
	Places map[string]string `toml:"places" json:"places,omitempty"`
	// Instructions are copied with the Markdown files that they import.
	Instructions []string `toml:"instructions" json:"instructions,omitempty"`
	// Files are copied as they are.
	Files []string `toml:"files" json:"files,omitempty"`
	// Shared are folders too large to copy. They come along if the policy lets the agent read them.
	Shared []string `toml:"shared" json:"shared,omitempty"`
	// Skip maps a path that stays behind to the reason. With no reason, belay does not mention it.
	Skip     map[string]string `toml:"skip" json:"skip,omitempty"`
	Settings []Settings        `toml:"settings" json:"settings,omitempty"`
	// Reference is how a setting refers to the variable NAME. A harness with no such form has PassEnv instead: the
	// key of an MCP server that lists the variables which it gets.
	Reference string `toml:"reference" json:"reference,omitempty"`
	PassEnv   string `toml:"pass_env" json:"pass_env,omitempty"`
}

// Paths returns all that may come along.
func (c Config) Paths() []string {
	paths := slices.Concat(c.Instructions, c.Files, c.Shared)
	for _, file := range c.Settings {
		paths = append(paths, file.Path)
	}
	return paths
}

// Settings is a JSON or TOML file of the user's. Its keys are dotted. In them, "*" matches any text within one
// part, and the part "{dir}" is the agent's directory.
type Settings struct {
	Path string `toml:"path" json:"path"`
	// Only, if set, lists the keys to take. The rest is the harness's own state.
	Only []string `toml:"only" json:"only,omitempty"`
	// Servers are the tables of MCP servers.
	Servers []string `toml:"servers" json:"servers,omitempty"`
	// Folders are the keys whose values are folders that the harness reads where they are.
	Folders []string `toml:"folders" json:"folders,omitempty"`
	// HooksOff has the values that turn all hooks off. belay drops such a value, and the user's hooks with it.
	HooksOff map[string]bool `toml:"hooks_off" json:"hooks_off,omitempty"`
	Drop     []Drop          `toml:"drop" json:"drop,omitempty"`
}

// Drop lists keys that stay behind for one reason. With no reason, belay does not mention them.
type Drop struct {
	Keys   []string `toml:"keys" json:"keys"`
	Reason string   `toml:"reason" json:"reason,omitempty"`
	Fix    string   `toml:"fix" json:"fix,omitempty"`
}

// Login says how a harness logs in once for all its agents. The harness keeps the first of the profile's Logins in
// a shared folder, and finds it there by Env, or else by a link in the private home.
type Login struct {
	// Args start the harness's own login, in a form that needs no browser on this machine.
	Args []string `toml:"args" json:"args,omitempty"`
	// Set has K=V for that login.
	Set []string `toml:"set" json:"set,omitempty"`
	// Note is shown before the login starts.
	Note string `toml:"note" json:"note,omitempty"`
	// Env is the variable that names the folder of the login.
	Env string `toml:"env" json:"env,omitempty"`
	// RefreshHosts, each a host and port, are where a harness that holds no lock meanwhile refreshes its login.
	RefreshHosts []string `toml:"refresh_hosts" json:"refresh_hosts,omitempty"`
	// Outranked names variables that win over the login, as the profile's keys do.
	Outranked []string `toml:"outranked_by" json:"outranked_by,omitempty"`
}
