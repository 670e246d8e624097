package login

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/belay/belay/internal/agent/harness"
	"github.com/belay/belay/internal/base/flock"
	"github.com/belay/belay/internal/base/hint"
	"github.com/belay/belay/internal/model/spec"
	"github.com/belay/belay/internal/store/statedir"
	"github.com/belay/belay/internal/store/trust"
)

// passed are the operator's variables that a login gets: its terminal and its way to the network. It gets no key,
// which would keep the harness from logging in, and nothing that leads to the user's own login.
var passed = append([]string{
	"TERM", "HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY", "http_proxy", "https_proxy", "no_proxy",
	"SSL_CERT_FILE", "SSL_CERT_DIR", "NODE_EXTRA_CA_CERTS", "NODE_USE_SYSTEM_CA", "CODEX_CA_CERTIFICATE",
}, spec.OrdinaryVariables...)

// Open returns the store of the harness with this name, if that can share a login.
func Open(state statedir.Dir, name string) (Store, error) {
	p, err := harness.Find(name, "", harness.UserDir())
	if err != nil {
		return Store{}, err
	}
	if !harness.SharesLogin(p) {
		return Store{}, hint.With(fmt.Errorf("cannot log in to %s: its profile has no [login] table", p.Name),
			"belay login lists the harnesses that have one")
	}
	return StoreOf(state, p), nil
}

// Note is what the user should know before the login starts.
func (s Store) Note() string { return s.profile.Login.Note }

// Login runs the harness's own login on this process's terminal, with more arguments, and stores what it leaves.
// The harness starts in an empty home, so it obeys nothing that an agent or the user wrote. If it fails, an earlier
// login stays.
func (s Store) Login(more []string) error {
	if err := s.login(more); err != nil {
		return fmt.Errorf("cannot log in to %s: %w", s.profile.Name, err)
	}
	return nil
}

func (s Store) login(more []string) (err error) {
	ledger := trust.Of(s.state)
	if err := s.checkProfile(ledger); err != nil {
		return err
	}
	program, err := ledger.LookPath(s.profile.Name)
	if errors.Is(err, exec.ErrNotFound) {
		return hint.With(errors.New("it is not on PATH"), "install it first")
	} else if err != nil {
		return err
	}
	if err := os.MkdirAll(s.state.Logins(), 0o700); err != nil {
		return err
	}
	// No harness has a name with a dot in front.
	home := filepath.Join(filepath.Dir(s.Dir()), "."+s.profile.Name)
	lock, err := flock.Try(home + ".lock")
	if err != nil {
		return fmt.Errorf("another belay login is running: %w", err)
	}
	defer lock.Close()
	if err := errors.Join(statedir.RemoveAll(home), os.Mkdir(home, 0o700)); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, statedir.RemoveAll(home)) }()

	cmd := exec.Command(program, slices.Concat(s.profile.Login.Args, more)...)
	cmd.Dir, cmd.Env = home, s.environment(ledger, home)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	ended := runToEnd(cmd)
	// A harness with no login command is left by Ctrl-C as often as not, so the file decides.
	file := filepath.Join(home, s.profile.Logins[0])
	switch {
	case harness.HoldsLogin(file):
		return s.replace(file)
	case ended != nil:
		return fmt.Errorf("%s ended with no login: %w", s.profile.Name, ended)
	}
	return hint.With(fmt.Errorf("%s left no login in ~/%s", s.profile.Name, s.profile.Logins[0]),
		"to use an API key, export it instead")
}

// checkProfile refuses a profile that an agent could have written, since it chooses what runs outside the sandbox.
func (s Store) checkProfile(ledger trust.Ledger) error {
	if harness.UserDir() == "" {
		return nil
	}
	file, err := ledger.Resolve(filepath.Join(harness.UserDir(), s.profile.Name+".toml"))
	if _, missing := os.Lstat(file); err == nil && missing == nil && ledger.Describe(file).Agents != nil {
		return hint.With(fmt.Errorf("an agent could have written its profile, %s", file),
			"check that file, and move it where no agent writes")
	}
	return err
}

func (s Store) environment(ledger trust.Ledger, home string) []string {
	env := []string{"HOME=" + home, "PWD=" + home}
	for _, name := range passed {
		if value, set := os.LookupEnv(name); set {
			env = append(env, name+"="+value)
		}
	}
	// A version manager's shim must find its toolchains from the empty home.
	own, _ := os.UserHomeDir()
	for _, m := range spec.VersionManagers {
		dir := cmp.Or(os.Getenv(m.Variable), filepath.Join(own, m.Folder))
		if _, err := os.Stat(dir); err == nil && m.Variable != "" {
			env = append(env, m.Variable+"="+dir)
		}
	}
	return slices.Concat(env, []string{"PATH=" + ledger.SafePath()}, s.profile.Login.Set)
}

// runToEnd outlives the signals that end the harness, so that the caller can clean up after it.
func runToEnd(cmd *exec.Cmd) error {
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP)
	defer signal.Stop(signals)
	if err := cmd.Start(); err != nil {
		return err
	}
	ended := make(chan error, 1)
	go func() { ended <- cmd.Wait() }()
	for {
		select {
		case sig := <-signals:
			_ = cmd.Process.Signal(sig)
		case err := <-ended:
			return err
		}
	}
}
