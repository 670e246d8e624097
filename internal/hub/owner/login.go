package owner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"strings"

	"github.com/belay/belay/internal/base/atomicfile"
	"github.com/belay/belay/internal/base/hint"
	"github.com/belay/belay/internal/base/textfile"
	"github.com/belay/belay/internal/model/olimpyx"
	"github.com/belay/belay/internal/store/statedir"
)

// choiceFile, in the state directory, names the server of the last login.
const choiceFile = "owner.json"

type choice struct {
	Server string `json:"server"`
}

// Chosen returns the server that this state directory has logged in to, or "".
func Chosen(dir statedir.Dir) (string, error) {
	var c choice
	err := readJSON(string(dir.Shared()), choiceFile, &c)
	return c.Server, err
}

// Account is a login, without its token.
type Account struct {
	Server    string        `json:"server"`
	Owner     olimpyx.Owner `json:"owner"`
	ExpiresAt string        `json:"expires_at"`
	Home      Home          `json:"home"`
}

// Login keeps a token in home, and makes the server the one that Chosen returns.
// The server and the email are by default those of the home's last login.
func Login(ctx context.Context, dir statedir.Dir, home Home, server string, login olimpyx.Login) (Account, error) {
	old, err := home.config()
	if err != nil {
		return Account{}, err
	}
	server = cmp.Or(server, old.ServerURL)
	login.Email = strings.TrimSpace(cmp.Or(login.Email, old.Email))
	if server == "" || login.Email == "" {
		return Account{}, hint.With(errors.New("a first login needs a server and an email"),
			"give --server URL and --email ADDRESS")
	}
	c, err := anonymous(server, home)
	if err != nil {
		return Account{}, err
	}
	_, err = os.Stat(home.path(vaultFile))
	inUse := err == nil || len(old.Agents) > 0
	otherAccount := old.ServerURL != c.base || old.Email != "" && !strings.EqualFold(old.Email, login.Email)
	if inUse && otherAccount {
		return Account{}, hint.With(fmt.Errorf("%s is the home of %s on %s", home, old.Email, old.ServerURL),
			"name another with OLIMPYX_OWNER_HOME")
	}
	if err := errors.Join(dir.Make(), os.MkdirAll(string(home), 0o700)); err != nil {
		return Account{}, err
	}
	in, err := call[olimpyx.LoggedIn](ctx, c, request{
		method: http.MethodPost, path: "/v1/owners/login", body: login, credential: true,
	})
	switch {
	case err != nil && len(login.Password) > 3 && strings.Contains(err.Error(), login.Password):
		redacted := strings.ReplaceAll(err.Error(), login.Password, "[password]")
		return Account{}, hint.With(errors.New(redacted), "%s", hint.Of(err))
	case err != nil:
		return Account{}, err
	case !olimpyx.IsToken(in.Token):
		return Account{}, fmt.Errorf("%s answered with no token", c)
	}
	if err := home.keep(c.base, in); err != nil {
		return Account{}, fmt.Errorf("cannot keep the login: %w", err)
	}
	account := Account{Server: c.base, Owner: in.Owner, ExpiresAt: in.ExpiresAt, Home: home}
	return account, atomicfile.WriteJSON(filepath.Join(string(dir.Shared()), choiceFile), choice{c.base})
}

// keep stores a login. It deletes the old token first, so that a crash cannot pair that with another server.
func (h Home) keep(server string, in olimpyx.LoggedIn) error {
	if err := remove(h.path(credentialFile)); err != nil {
		return err
	}
	err := merge(string(h), olimpyx.ConfigFile, map[string]any{
		"kind":        "olimpyx.owner-config/1",
		"serverUrl":   server,
		"email":       in.Owner.Email,
		"displayName": in.Owner.Name,
		"ownerId":     in.Owner.OwnerID,
	})
	if err != nil {
		return err
	}
	return atomicfile.Write(h.path(credentialFile), []byte(in.Token))
}

// Logout makes the embedded hub the default again, and deletes the token that
// Login kept. It does both even if the server cannot be told, which is an error.
func Logout(ctx context.Context, dir statedir.Dir, home Home) error {
	if err := remove(filepath.Join(string(dir.Shared()), choiceFile)); err != nil {
		return err
	}
	token, err := textfile.ReadSmall(string(home), credentialFile)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	old, unreadable := home.config()
	if err := errors.Join(err, unreadable, remove(home.path(credentialFile))); err != nil {
		return err
	}
	c, err := anonymous(old.ServerURL, home)
	if err != nil {
		return err
	}
	c.token = string(token)
	_, err = call[struct{}](ctx, c, request{method: http.MethodPost, path: "/v1/owners/logout"})
	if err != nil && failureOf(err).status != http.StatusUnauthorized {
		return hint.With(fmt.Errorf("the token is deleted here, but not ended: %w", err), "it expires within 24 h")
	}
	return nil
}

func remove(path string) error {
	if err := os.Remove(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}
