package git

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/belay/belay/internal/base/hint"
)

// signerVariables are what gpg and ssh-keygen need to find the user's keys, and to ask for a passphrase.
var signerVariables = strings.Fields(`SSH_AUTH_SOCK SSH_ASKPASS SSH_ASKPASS_REQUIRE GNUPGHOME GPG_TTY TERM DISPLAY
	WAYLAND_DISPLAY XAUTHORITY XDG_RUNTIME_DIR DBUS_SESSION_BUS_ADDRESS`)

// inForce are the settings that the user's own git has in one checkout, lowest priority first.
type inForce []entry

func (u User) settingsIn(c Checkout) inForce {
	r := reader{User: u, repo: repository{top: c.Top, gitDir: c.GitDir, common: c.Common}}
	for _, e := range r.repo.config(User{}).applying {
		if section, _, name := e.split(); section == "remote" && name == "url" {
			r.remotes = append(r.remotes, e.value)
		}
	}
	var all []entry
	for _, path := range slices.Concat(u.Configs, []string{c.Common + "/config", c.GitDir + "/config.worktree"}) {
		all = append(all, r.read(path, origin{applies: always})...)
	}
	all = append(all, r.follow(u.fromVariables, origin{applies: always})...)
	return slices.DeleteFunc(applying(all), func(e entry) bool { return e.applies != always })
}

// last returns the entry that decides a key, or the zero entry.
func (s inForce) last(key string) entry {
	for _, e := range slices.Backward(s) {
		if e.key == key {
			return e
		}
	}
	return entry{}
}

// onUnlessSet reads a switch whose default is true.
func (s inForce) onUnlessSet(key string) bool { return s.last(key).key == "" || s.last(key).on() }

// asVariables returns the variables that give git some settings.
func asVariables(all []setting) []string {
	env := []string{"GIT_CONFIG_COUNT=" + strconv.Itoa(len(all))}
	for i, s := range all {
		if s.bare {
			s.value = "true"
		}
		env = append(env, fmt.Sprintf("GIT_CONFIG_KEY_%d=%s", i, s.key), fmt.Sprintf("GIT_CONFIG_VALUE_%d=%s", i, s.value))
	}
	return env
}

// identity is the user's as git would find it for a role, "author" or "committer". It is zero if they have set none.
func (s inForce) identity(role string) Identity {
	variable := "GIT_" + strings.ToUpper(role)
	name := cmp.Or(os.Getenv(variable+"_NAME"), s.last(role+".name").value, s.last("user.name").value)
	email := cmp.Or(os.Getenv(variable+"_EMAIL"), s.last(role+".email").value, s.last("user.email").value,
		os.Getenv("EMAIL"))
	if name == "" || email == "" {
		return Identity{}
	}
	return Identity{Name: name, Email: email}
}

// Committer returns the user's identity in a repository. It is zero if they have set none.
func (u User) Committer(r *Repo) Identity { return u.settingsIn(r.Checkout).identity("committer") }

// CommitAs stores a commit in the user's name, and signs it if their git would. No ref moves.
func (r *Repo) CommitAs(ctx context.Context, u User, c Commit) (string, error) {
	settings := u.settingsIn(r.Checkout)
	c.Committer = cmp.Or(settings.identity("committer"), Belay)
	c.Author = cmp.Or(settings.identity("author"), c.Committer)
	if !settings.last("commit.gpgsign").on() {
		return r.Commit(ctx, c)
	}
	if err := checkObjectNames(append([]string{c.Tree}, c.Parents...)...); err != nil {
		return "", err
	}
	args := []string{"commit-tree", "-S", c.Tree}
	for _, parent := range c.Parents {
		args = append(args, "-p", parent)
	}
	env := append(asVariables(settings.forSigning()),
		"HOME="+u.Home, "GIT_CONFIG_GLOBAL=/dev/null", "PATH="+u.Ledger.SafePath(),
		"GIT_AUTHOR_NAME="+c.Author.Name, "GIT_AUTHOR_EMAIL="+c.Author.Email,
		"GIT_COMMITTER_NAME="+c.Committer.Name, "GIT_COMMITTER_EMAIL="+c.Committer.Email)
	for _, name := range signerVariables {
		if value, set := os.LookupEnv(name); set {
			env = append(env, name+"="+value)
		}
	}
	if err := settings.checkSigner(u); err != nil {
		return "", err
	}
	name, err := r.Capture(ctx, Call{Args: args, Env: env, Stdin: strings.NewReader(c.Message)})
	if err != nil {
		return "", hint.With(fmt.Errorf("cannot sign the commit: %w", err),
			"commit.gpgSign is set; see that git commit -S works in this shell")
	}
	return strings.TrimSpace(name), nil
}

func namesProgram(e entry) bool {
	section, _, name := e.split()
	return section == "gpg" && (name == "program" || name == "defaultkeycommand")
}

// forSigning returns the settings of signing, without the programs that an agent could have named.
func (s inForce) forSigning() (all []setting) {
	for _, e := range s {
		section, _, _ := e.split()
		if (section == "gpg" || e.key == "user.signingkey") && (!namesProgram(e) || !e.planted) {
			all = append(all, e.setting)
		}
	}
	return all
}

// checkSigner refuses a signing program that an agent could have written.
func (s inForce) checkSigner(u User) error {
	for _, e := range s {
		path := expandHome(e.value, u.Home)
		if namesProgram(e) && !e.planted && strings.HasPrefix(path, "/") && u.Ledger.Tainted(path) {
			return hint.With(fmt.Errorf("cannot sign the commit: an agent could have written %s", path),
				"keep the program of %s outside every agent's write paths", e.key)
		}
	}
	return nil
}
