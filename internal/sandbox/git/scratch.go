package git

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"time"

	"github.com/belay/belay/internal/base/scrub"
)

// A Scratch is a temporary git directory with no work tree, index, refs, attributes or hooks. So what git does in
// it depends on objects alone.
type Scratch struct{ dir, program string }

// scratchName starts the name of a Scratch, with the process that made it.
const scratchName = "git-%d-"

// AbandonedScratch reports whether a name is that of a Scratch whose process is gone.
func AbandonedScratch(name string) bool {
	var pid int
	_, err := fmt.Sscanf(name, scratchName, &pid)
	return err == nil && syscall.Kill(pid, 0) != nil
}

// NewScratch makes a Scratch inside parent, which no agent may be able to write. It can read the objects of the
// lenders. program is the path of git.
func NewScratch(parent, program string, hashSize int, lenders ...Checkout) (Scratch, error) {
	dir, err := os.MkdirTemp(parent, fmt.Sprintf(scratchName, os.Getpid()))
	if err != nil {
		return Scratch{}, err
	}
	config := "[core]\nbare = true\ncommitGraph = false\nquotePath = false\n"
	if hashSize > 20 {
		config += "repositoryformatversion = 1\n[extensions]\nobjectformat = sha256\n"
	}
	var alternates strings.Builder
	quoter := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`)
	for _, c := range lenders {
		alternates.WriteString(`"` + quoter.Replace(c.Common) + "/objects\"\n")
	}
	scratch := Scratch{dir: dir, program: program}
	err = errors.Join(
		os.Mkdir(dir+"/refs", 0o700),
		os.MkdirAll(dir+"/objects/info", 0o700),
		os.WriteFile(dir+"/objects/info/alternates", []byte(alternates.String()), 0o600),
		os.WriteFile(dir+"/HEAD", []byte("ref: refs/heads/unborn\n"), 0o600),
		os.WriteFile(dir+"/config", []byte(config), 0o600),
	)
	if err != nil {
		scratch.Remove()
	}
	return scratch, err
}

// Objects is the folder of its own objects.
func (s Scratch) Objects() string { return s.dir + "/objects" }

// Remove deletes it.
func (s Scratch) Remove() { _ = os.RemoveAll(s.dir) }

// Run runs git with none of the caller's settings or variables, and has read take its output. Git is ended if read
// fails.
func (s Scratch) Run(ctx context.Context, input []byte, read func(*bufio.Reader) error, args ...string) error {
	running, stop := context.WithCancel(ctx)
	defer stop()
	cmd := exec.CommandContext(running, s.program, args...)
	cmd.Args[0] = "git"
	cmd.Dir = s.dir
	cmd.Env = []string{
		"GIT_DIR=" + s.dir, "HOME=" + s.dir, "PATH=/usr/bin:/bin",
		"GIT_CONFIG_NOSYSTEM=1", "GIT_ATTR_NOSYSTEM=1", "GIT_ALLOW_PROTOCOL=",
	}
	var complaint bounded
	cmd.Stdin, cmd.Stderr = bytes.NewReader(input), &complaint
	cmd.WaitDelay = time.Second
	out, err := cmd.StdoutPipe()
	if err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	readErr := read(bufio.NewReader(out))
	gaveUp := readErr != nil && !errors.Is(readErr, io.EOF) && !errors.Is(readErr, io.ErrUnexpectedEOF)
	if gaveUp {
		stop()
	}
	err = cmd.Wait()
	switch {
	case ctx.Err() != nil && (err != nil || readErr != nil):
		return fmt.Errorf("git %s: %w", args[0], ctx.Err())
	case err != nil && !gaveUp:
		return fmt.Errorf("git %s: %w: %s", args[0], err, scrub.Line(complaint.text.String(), 400))
	}
	return readErr
}
