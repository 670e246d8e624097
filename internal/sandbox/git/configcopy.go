package git

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/belay/belay/internal/base/nolink"
	"github.com/belay/belay/internal/model/spec"
	"github.com/belay/belay/internal/store/trust"
)

// A ConfigCopy is an agent's own copy of its repository's config.
//
// Git changes a config by renaming a new file onto it, which a read-only mount refuses. So at level full the
// repository's config is, for the agent alone, a link to a copy in its home. Git follows the link, and every command
// works. [ConfigCopy.Sync] brings the operator's edits to the copy, and passes back only how branches are tracked.
//
// The agent can write the copy and the base beside it. So neither is trusted: they only say what it asks for.
type ConfigCopy struct {
	git  spec.Git
	home *os.Root
	// name is the copy's path in the home, and hostPath its path on the host.
	name, hostPath string
	// stamps are those of the two files at the last Sync.
	stamps string
	// edited means that someone else has changed the repository's config since the copy was opened.
	edited bool
}

// Outcome says what a Sync found among the agent's changes, by key.
type Outcome struct {
	// Saved were just written to the repository's config. Private are in the copy alone.
	Saved, Private []string
	// SHA256 is that of the repository's config, if nobody else has changed it since the copy was opened.
	SHA256 string
}

// ConfigCopyName returns where, in the agent's home, the copy of a view's config is. It is "" if there is none.
func ConfigCopyName(v spec.View) string {
	if v.Git.Config == "" {
		return ""
	}
	return fmt.Sprintf("%s/repository-%s/config", ownFolder, trust.Key(v.Git.Config))
}

// OpenConfigCopy makes the copy, or updates the one that the agent's last run left. Call it before the agent starts.
func OpenConfigCopy(v spec.View, home string) (*ConfigCopy, error) {
	root, err := os.OpenRoot(home)
	if err != nil {
		return nil, err
	}
	c := &ConfigCopy{git: v.Git, home: root, name: ConfigCopyName(v)}
	c.hostPath = filepath.Join(home, c.name)
	_ = root.Remove(c.name + ".lock") // a killed git leaves it
	_, err = c.Sync()
	c.edited = false
	if err == nil {
		return c, nil
	}
	if err := c.reset(); err != nil {
		_ = root.Close()
		return nil, fmt.Errorf("cannot copy %s for the agent: %w", v.Git.Config, err)
	}
	return c, nil
}

// Close leaves the copy for the agent's next run.
func (c *ConfigCopy) Close() error { return c.home.Close() }

func (c *ConfigCopy) reset() error {
	text, err := nolink.Read(c.git.Config, maxText)
	if err != nil {
		return err
	}
	dir := filepath.Dir(c.name)
	if err := errors.Join(c.home.RemoveAll(dir), c.home.MkdirAll(dir, 0o700)); err != nil {
		return err
	}
	return errors.Join(c.replace(c.name+".base", string(text)), c.replace(c.name, string(text)))
}

// Sync merges the changes that either side has made since the last one. Where both changed a key, the operator wins.
// After an error, as when git holds a lock, a later call tries again.
func (c *ConfigCopy) Sync() (Outcome, error) {
	stamps := nolink.Stamp(c.git.Config) + nolink.Stamp(c.hostPath)
	if stamps == c.stamps {
		return Outcome{}, nil
	}
	base, baseErr := readConfigText(c.hostPath + ".base")
	own, ownErr := readConfigText(c.hostPath)
	real, realErr := readConfigText(c.git.Config)
	if err := errors.Join(baseErr, ownErr, realErr); err != nil {
		return Outcome{}, err
	}
	asked := slices.DeleteFunc(own.differences(base), func(key string) bool {
		return !slices.Equal(real.values[key], base.values[key])
	})
	saved := harmlessChanges(real, own, asked, c.git.PushesToUpstream)
	private := slices.DeleteFunc(asked, func(key string) bool { return slices.Contains(saved, key) })
	merged := real.with(own, saved)
	if len(saved) > 0 {
		if err := overwriteConfig(c.git.Config, real.text, merged.text); err != nil {
			return Outcome{}, err
		}
	}
	outcome := Outcome{Saved: labels(saved), Private: labels(private)}
	c.edited = c.edited || real.text != base.text
	if !c.edited {
		outcome.SHA256 = fmt.Sprintf("%x", sha256.Sum256([]byte(merged.text)))
	}
	if real.text != base.text {
		if err := c.replaceCopy(own.text, merged.with(own, private).text); err != nil {
			return outcome, err
		}
	}
	if merged.text != base.text {
		if err := c.replace(c.name+".base", merged.text); err != nil {
			return outcome, err
		}
	}
	c.stamps = stamps
	return outcome, nil
}

func labels(keys []string) (all []string) {
	for _, key := range keys {
		all = append(all, setting{key: key}.label())
	}
	return slices.Compact(all)
}

var errConfigChanged = errors.New("the config changed meanwhile")

// replaceCopy changes the copy under git's own lock, so that no change of the agent's is lost.
func (c *ConfigCopy) replaceCopy(was, text string) error {
	lock, err := c.home.OpenFile(c.name+".lock", os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o400)
	if err != nil {
		return err
	}
	defer c.home.Remove(c.name + ".lock") //nolint:errcheck // git names a lock that is left
	_ = lock.Close()
	if now, _ := nolink.Read(c.hostPath, maxText); string(now) != was {
		return errConfigChanged
	}
	return c.replace(c.name, text)
}

// replace writes a file in the home. It is read-only, which git does not mind, so that a program which writes the
// repository's config directly still gets an error.
func (c *ConfigCopy) replace(name, text string) error {
	draft := name + ".new"
	if err := c.home.RemoveAll(draft); err != nil {
		return err
	}
	f, err := c.home.OpenFile(draft, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o400)
	if err != nil {
		return err
	}
	_, err = f.WriteString(text)
	if err := errors.Join(err, f.Close()); err != nil {
		return err
	}
	return c.home.Rename(draft, name)
}

// overwriteConfig changes a repository's config under git's lock, and in place. A rename would drop the mount that
// guards the file in every sandbox, at a moment that an agent chose.
func overwriteConfig(path, was, text string) error {
	dir, err := nolink.OpenDir(filepath.Dir(path))
	if err != nil {
		return err
	}
	defer dir.Close()
	lock, err := nolink.OpenFile(path+".lock", os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	defer unlinkIn(dir, filepath.Base(path)+".lock")
	_ = lock.Close()
	if now, _ := nolink.Read(path, maxText); string(now) != was {
		return errConfigChanged
	}
	f, err := nolink.OpenFile(path, os.O_WRONLY|unix.O_NONBLOCK, 0)
	if err != nil {
		return err
	}
	defer f.Close()
	// The file first grows by blank lines, so a full disk or a crash leaves it sound, with its old or its new text.
	size := max(len(was), len(text))
	if _, err := f.WriteAt([]byte(strings.Repeat("\n", size-len(was))), int64(len(was))); err != nil {
		return err
	}
	if _, err := f.WriteAt([]byte(text+strings.Repeat("\n", size-len(text))), 0); err != nil {
		return err
	}
	return f.Truncate(int64(len(text)))
}

func unlinkIn(dir *os.File, name string) { _ = unix.Unlinkat(int(dir.Fd()), name, 0) }
