package resolve

import (
	"maps"
	"os"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/belay/belay/internal/base/lazy"
	"github.com/belay/belay/internal/model/spec"
)

var (
	// urlLogin is a URL's user and password. A token may stand in the place of either, and may hold an @.
	urlLogin = lazy.Regexp(`://[^\s,|]*@`)
	// sessionVariable matches what describes the operator's login, terminal or desktop, or is set by belay itself.
	sessionVariable = lazy.Regexp(`^(_.*|HOME|USER|LOGNAME|SHELL|SHLVL|PWD|OLDPWD|TMPDIR|HOSTNAME|MAIL|PS[1-4]|` +
		`(COLOR)?TERM.*|LS_?COLORS|LESS.*|HIST.*|(LC|XDG|DBUS|SSH|TMUX|HERDR|MINIMUX|BELAY|OLIMPYX|BASH|GNOME|GTK|QT|` +
		`KDE|KITTY|VTE|VSCODE|SUDO|SYSTEMD)(_.*)?|(?i:(https?|no|all)_proxy))$`)
	// likelyMissed matches the variables that a project's build, tests or deployment commonly read.
	likelyMissed = lazy.Regexp(`_(TOKEN|KEY|SECRET|PASSWORD|DSN)$|^(AWS|AZURE|GOOGLE|CLOUDSDK|DATABASE|DB|REDIS|MYSQL)_|` +
		`^(PGHOST|PGUSER|PGPASSWORD|KUBECONFIG|DOCKER_HOST|NODE_OPTIONS|JAVA_TOOL_OPTIONS|(MAVEN|GRADLE|JAVA)_OPTS)$`)
)

// loginIn starts the subject of a note on a login that was taken out of a variable.
const loginIn = "the login in "

// takeToolSettings adds the settings of the operator's tools to env, unless the launch has asked for them itself.
func (c *capture) takeToolSettings(env map[string]string) {
	for name, value := range lookup(spec.ToolSettings, spec.ToolHomes, spec.SearchPaths) {
		if _, asked := env[name]; asked || !utf8.ValidString(value) {
			continue
		}
		clean := urlLogin().ReplaceAllString(value, "://")
		note := spec.LeftOut{Kind: spec.LeftOutVariable, Subject: name, Fix: spec.PassFix(name)}
		if spec.SeemsSecret(clean) {
			note.Reason = "its value seems to hold a secret"
			c.Leave(note)
			continue
		}
		if clean != value {
			note.Kind = spec.LeftOutCredential
			note.Subject = loginIn + name
			note.Reason = "the agent gets that URL without its user and password"
			c.Leave(note)
		}
		env[name] = clean
	}
}

// noteDroppedVariables notes the names of the operator's variables that the agent does not get.
func (c *capture) noteDroppedVariables() error {
	given := c.secrets.All()
	dropped := map[string]bool{}
	for _, entry := range os.Environ() {
		name, value, _ := strings.Cut(entry, "=")
		if _, has := given[name]; !has && value != "" && utf8.ValidString(name) && !sessionVariable().MatchString(name) {
			dropped[name] = true
		}
	}
	for _, noted := range c.LeftOut {
		delete(dropped, noted.Subject)
	}
	for _, credential := range c.Policy.Credentials {
		delete(dropped, credential.Env)
		delete(dropped, credential.Variable)
	}
	for _, tool := range c.secrets.Tools {
		for name := range tool.Env {
			delete(dropped, name)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(dropped)) {
		c.LeftOut = append(c.LeftOut, spec.LeftOut{
			Kind: spec.LeftOutVariable, Subject: name, Reason: spec.NotPassed, Fix: spec.PassFix(name),
			Quiet: !likelyMissed().MatchString(name),
		})
	}
	return nil
}
