package resolve

import (
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/belay/belay/internal/agent/usertools"
	"github.com/belay/belay/internal/base/lazy"
	"github.com/belay/belay/internal/model/redact"
	"github.com/belay/belay/internal/sandbox/git"
	"github.com/belay/belay/policies"
)

var commandWord = lazy.Regexp(`\w+`)

// otherPrefixes are how the variables of some programs start, beside the program's own name.
var otherPrefixes = map[string][]string{
	"gh": {"GITHUB"}, "glab": {"GITLAB"}, "az": {"AZURE"}, "gcloud": {"CLOUDSDK", "GOOGLE"}, "pass": {"PASSWORD_STORE"},
	"manager": {"GCM"}, // git-credential-manager
}

// commandEnvironment returns the variables for the commands of the policy's credentials: the caller's, with those of
// an earlier launch over them. Nobody can list what a vault's client reads, so it leaves out only secrets, since the
// result is stored. It keeps a secret that a command names, or that starts with a word of one, as VAULT_TOKEN does.
func (c *capture) commandEnvironment(earlier map[string]string) map[string]string {
	hasCommand := func(entry policies.Credential) bool { return entry.Env == "" }
	if !slices.ContainsFunc(slices.Collect(maps.Values(c.Policy.Credentials)), hasCommand) {
		return nil
	}
	user := usertools.Current(c.ledger)
	maps.Copy(user.Env, earlier)
	var prefixes []string
	for _, entry := range c.Policy.Credentials {
		for _, word := range commandWord().FindAllString(behindCommand(entry.Command, user), -1) {
			prefixes = append(append(prefixes, word, strings.ToUpper(word)), otherPrefixes[word]...)
		}
	}
	env := maps.Clone(user.Env)
	maps.DeleteFunc(env, func(name, value string) bool {
		starts := func(prefix string) bool { return prefix != "BELAY" && strings.HasPrefix(name+"_", prefix+"_") }
		return !isStorable(name, value) || holdsSecret(name, value) && !slices.ContainsFunc(prefixes, starts)
	})
	env["BELAY_STATE"] = string(c.state) // belay's own commands must know what these agents could write
	return env
}

// behindCommand returns a command's text. For the one that belay setup writes, it returns what that goes on to use:
// git's credential helpers, or the variables in a tool's settings.
func behindCommand(command policies.Command, user usertools.User) string {
	if len(command) < 4 || !slices.Equal(command[:3], policies.Command{"belay", "setup", "secret"}) {
		return strings.Join(command, " ")
	}
	if command[3] == "git" {
		helpers, _ := git.Operator(user.Home).CredentialHelpers() // the command itself refuses an agent's
		return "GIT_CONFIG " + strings.Join(helpers, " ")
	}
	found := user.Read(command[3])
	used := found.Variables
	for _, secret := range found.Secrets {
		if variable, ok := strings.CutPrefix(secret.Source, "$"); ok {
			used = append(used, variable)
		}
	}
	return strings.Join(used, " ")
}

// holdsSecret goes by a variable's name, or by a login in its URL. Any command may need the login of a proxy.
func holdsSecret(name, value string) bool {
	if filepath.IsAbs(value) || strings.HasSuffix(strings.ToLower(name), "_proxy") {
		return false
	}
	return redact.SecretVariable(name) || urlLogin().MatchString(value)
}

// isStorable reports whether JSON would keep a variable as it is.
func isStorable(name, value string) bool { return name != "" && utf8.ValidString(name+value) }
