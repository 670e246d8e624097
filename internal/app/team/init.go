package team

import (
	_ "embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/belay/belay/internal/base/hint"
	"github.com/belay/belay/internal/sandbox/git"
)

//go:embed starter.toml
var starter string

// Init writes a starter team file, which uses the first of these programs that is on PATH. It never replaces a file.
func Init(path string, programs []string) error {
	text := starter
	for _, program := range programs {
		if _, err := exec.LookPath(program); err == nil {
			text = strings.ReplaceAll(text, `["claude"]`, `["`+program+`"]`)
			break
		}
	}
	if c, _ := git.Locate(filepath.Dir(path)); c.Head == "" {
		text = strings.Replace(text, "worktree = true  ", "# worktree = true", 1)
	}
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if errors.Is(err, fs.ErrExist) {
		return hint.With(fmt.Errorf("%s exists already", path), "edit it, or name another file")
	}
	if err != nil {
		return err
	}
	_, err = f.WriteString(text)
	return errors.Join(err, f.Close())
}
