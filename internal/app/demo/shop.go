package demo

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// A shop is the repository that the demo's backlog is for.
type shop struct{ dir, home string }

var shopFiles = map[string]string{
	"cart.sh":  "rounding=down\n",
	"price.sh": "price() { echo 3; }\n",
	"total.sh": "price >/dev/null\n",
	"test.sh":  "set -e\n. ./price.sh\nfor part in *.sh; do [ $part = test.sh ] || . ./$part; done\n",
}

// findGit returns the shop to make under root, or says why this machine's git cannot land work.
func findGit(ctx context.Context, root string) (shop, error) {
	s := shop{dir: filepath.Join(root, "shop"), home: root}
	if err := os.Mkdir(s.dir, 0o700); err != nil {
		return s, err
	}
	version, err := s.git(ctx, "version")
	if errors.Is(err, exec.ErrNotFound) {
		return s, errors.New("it needs git, and there is none on PATH")
	} else if err != nil {
		return s, err
	}
	var major, minor int
	_, err = fmt.Sscanf(version, "git version %d.%d", &major, &minor)
	if err != nil || major < 2 || major == 2 && minor < 38 {
		return s, fmt.Errorf("it needs git 2.38 or later, and this is %s", firstLine(version))
	}
	return s, nil
}

// create makes the first commit, with the tag "start". The repository's own settings keep the user's name and
// signing key out of the demo.
func (s shop) create(ctx context.Context) error {
	for name, text := range shopFiles {
		if err := os.WriteFile(filepath.Join(s.dir, name), []byte(text), 0o600); err != nil {
			return err
		}
	}
	for _, args := range []string{
		"init -b main", "config user.name Demo", "config user.email demo@example.com", "config commit.gpgSign false",
		"config core.autocrlf false", "add .", "commit -m Start", "tag start",
	} {
		if _, err := s.git(ctx, strings.Fields(args)...); err != nil {
			return err
		}
	}
	return nil
}

// git runs git in the shop, with none of the user's settings or variables.
func (s shop) git(ctx context.Context, args ...string) (string, error) {
	cmd := exec.CommandContext(ctx, "git", args...)
	cmd.Dir = s.dir
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + s.home, "GIT_CONFIG_NOSYSTEM=1"}
	out, err := cmd.CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("cannot run git %s: %w: %s", args[0], err, firstLine(string(out)))
	}
	return string(out), nil
}

func firstLine(text string) string {
	line, _, _ := strings.Cut(strings.TrimSpace(text), "\n")
	return strings.TrimSpace(line)
}
