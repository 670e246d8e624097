package notify

import (
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/belay/belay/internal/base/atomicfile"
	"github.com/belay/belay/internal/base/hint"
	"github.com/belay/belay/internal/store/statedir"
	"github.com/belay/belay/internal/store/trust"
)

// Settings say where alerts go. The zero value sends none.
type Settings struct {
	// Version is 0 in settings from before the kind Failed.
	Version int    `json:"version,omitempty"`
	On      []Kind `json:"on"`
	// Since is when they were made. What happened before raises no alert.
	Since time.Time `json:"since"`

	// Command starts with an absolute path, and runs in Dir with only Env.
	Command []string `json:"command,omitempty"`
	Dir     string   `json:"dir,omitempty"`
	Env     []string `json:"env,omitempty"`

	// Webhook and Proxy may hold secrets, and are never printed.
	Webhook string `json:"webhook,omitempty"`
	Proxy   string `json:"proxy,omitempty"`

	ledger trust.Ledger
}

// A Request is Settings as an operator gives them.
type Request struct {
	On, Command []string
	// Env names the variables that Command gets, besides usualEnv.
	Env     []string
	Webhook string
}

var usualEnv = []string{
	"PATH", "HOME", "USER", "LANG", "DISPLAY", "WAYLAND_DISPLAY", "DBUS_SESSION_BUS_ADDRESS", "XDG_RUNTIME_DIR",
}

// Capture checks a request, and completes it from the caller's environment, which the supervisor lacks.
func Capture(r Request) (s Settings, err error) {
	s.Version = 1
	s.Since = time.Now().UTC()
	for _, word := range r.On {
		kind := Kind(strings.ReplaceAll(strings.ToLower(strings.TrimSpace(word)), "-", "_"))
		if known := append([]Kind{Done}, Kinds...); !slices.Contains(known, kind) {
			return s, fmt.Errorf("%.40q is not one of the events %v", word, known)
		}
		s.On = append(s.On, kind)
	}
	if len(s.On) == 0 {
		s.On = Kinds
	}
	if len(r.Command) == 0 && r.Webhook == "" {
		return s, errors.New("name a command after --, or a --webhook")
	}
	if len(r.Command) > 0 {
		err = s.takeCommand(r)
	}
	if r.Webhook != "" && err == nil {
		err = s.takeWebhook(r.Webhook)
	}
	return s, err
}

func (s *Settings) takeCommand(r Request) error {
	program, err := exec.LookPath(r.Command[0])
	if err == nil {
		program, err = filepath.Abs(program)
	}
	if err != nil {
		return hint.With(fmt.Errorf("cannot use the command: %w", err), "no shell reads it; for one, write -- sh -c '…'")
	}
	s.Command = append([]string{program}, r.Command[1:]...)
	// Not the current directory, which is likely to be one that an agent writes.
	s.Dir, err = os.UserHomeDir()
	if err != nil {
		s.Dir = "/"
	}
	for i, name := range slices.Concat(r.Env, usualEnv) {
		if value, ok := os.LookupEnv(name); ok {
			s.Env = append(s.Env, name+"="+value)
		} else if i < len(r.Env) {
			name, _, _ = strings.Cut(name, "=")
			return hint.With(fmt.Errorf("cannot pass the variable %.60q", name), "export it, and give --env its name alone")
		}
	}
	return nil
}

func (s *Settings) takeWebhook(address string) error {
	u, err := url.Parse(strings.TrimSpace(address))
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" {
		return errors.New("a webhook is an address that starts with https:// or http://")
	}
	proxy, err := http.ProxyFromEnvironment(&http.Request{URL: u})
	s.Webhook = u.String()
	if proxy != nil {
		s.Proxy = proxy.String()
	}
	return err
}

// Wants reports whether an alert is to be sent.
func (s Settings) Wants(a Alert) bool { return slices.Contains(s.On, a.Event) && a.Time.After(s.Since) }

// WebhookHost is as much of the webhook as can be shown.
func (s Settings) WebhookHost() string {
	if u, err := url.Parse(s.Webhook); err == nil {
		return u.Host
	}
	return ""
}

// Load returns a state directory's settings, which are zero if none were saved.
func Load(dir statedir.Dir) (s Settings, err error) {
	if err := atomicfile.ReadJSON(dir.Notify(), &s); err != nil && !errors.Is(err, fs.ErrNotExist) {
		err = fmt.Errorf("cannot read the settings of notifications: %w", err)
		return Settings{}, hint.With(err, "make them again with belay notify set")
	}
	s.ledger = trust.Of(dir)
	if s.Version == 0 && slices.Equal(s.On, []Kind{Blocked, Stalled, Stopped, CrashLoop}) {
		s.On = Kinds // no other kind existed when these settings were saved
	}
	return s, nil
}

// Save replaces the saved settings. A supervisor reads them at each alert.
func (s Settings) Save(dir statedir.Dir) error {
	if err := dir.Make(); err != nil {
		return err
	}
	return atomicfile.WriteJSON(dir.Notify(), s)
}
