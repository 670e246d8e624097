package release

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
)

const (
	releasedCommit = "9fc5811a04011a45138c284c657a42eefc65e7c5"
	modulePath     = "github.com/belay/belay"
)

// scratch holds what is built for one run of the tests.
var scratch string

func TestMain(m *testing.M) {
	// The tests mostly wait, so more of them than there are cores can run at once.
	_ = flag.Set("test.parallel", "6")
	var err error
	scratch, err = os.MkdirTemp("", "belay-release-bin-")
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	code := m.Run()
	_ = os.RemoveAll(scratch)
	os.Exit(code)
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// missing skips the test for want of something, or fails it when CI=true.
func missing(t *testing.T, what string) {
	t.Helper()
	if os.Getenv("CI") == "true" {
		t.Fatalf("CI needs %s", what)
	}
	t.Skipf("needs %s", what)
}

func needProgram(t *testing.T, name string) string {
	t.Helper()
	path, err := exec.LookPath(name)
	if err != nil {
		missing(t, name)
	}
	return path
}

// output runs a build tool in dir.
func output(dir string, argv ...string) (string, error) {
	var stderr bytes.Buffer
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Dir, cmd.Stderr = dir, &stderr
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%q in %s: %w\n%s", argv, dir, err, &stderr)
	}
	return strings.TrimSpace(string(out)), nil
}

// A version is belay's source at one commit.
type version struct {
	name, source string
	// bin is where its programs are built.
	bin string
	mu  sync.Mutex
}

var findToday = sync.OnceValues(func() (*version, error) {
	goMod, err := output(".", "go", "env", "GOMOD")
	if err != nil {
		return nil, err
	}
	root := filepath.Dir(goMod)
	// go test repeats a cached result until something that the test process read has changed, and it does not see what
	// go build reads. Listing a folder counts as reading the size and time of each file in it.
	err = filepath.WalkDir(root, func(_ string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && entry.Name() == ".git" {
			return fs.SkipDir
		}
		return err
	})
	return &version{name: "today", source: root, bin: filepath.Join(scratch, "today")}, err
})

func today(t *testing.T) *version {
	t.Helper()
	v, err := findToday()
	must(t, err)
	return v
}

// cacheDir holds what outlasts a run of the tests. It is safe to delete.
func cacheDir() string {
	dir, err := os.UserCacheDir()
	if err != nil {
		return scratch
	}
	return filepath.Join(dir, "belay-release")
}

var errNoHistory = errors.New("git, and a clone whose history has the released commit " + releasedCommit)

var findRelease = sync.OnceValues(func() (*version, error) {
	now, err := findToday()
	if err != nil {
		return nil, err
	}
	if _, err := output(now.source, "git", "cat-file", "-e", releasedCommit+"^{commit}"); err != nil {
		return nil, fmt.Errorf("%w: %w", errNoHistory, err)
	}
	cache := filepath.Join(cacheDir(), releasedCommit)
	v := &version{name: "released", source: filepath.Join(cache, "source"), bin: filepath.Join(cache, "bin")}
	return v, makeOnce(v.source, func(path string) error {
		if _, err := output(now.source, "git", "archive", "-o", path+".tar", releasedCommit); err != nil {
			return err
		}
		if err := os.Mkdir(path, 0o755); err != nil {
			return err
		}
		_, err := output(path, "tar", "-xf", path+".tar")
		return err
	})
})

func released(t *testing.T) *version {
	t.Helper()
	v, err := findRelease()
	if errors.Is(err, errNoHistory) {
		missing(t, err.Error())
	}
	must(t, err)
	return v
}

// makeOnce has create make a file or folder, unless it exists. Another process sees all of it or nothing.
func makeOnce(path string, create func(path string) error) error {
	if _, err := os.Stat(path); err == nil {
		return nil
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	work, err := os.MkdirTemp(filepath.Dir(path), "unfinished-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(work)
	made := filepath.Join(work, "made")
	if err := create(made); err != nil {
		return err
	}
	if err := os.Rename(made, path); !errors.Is(err, fs.ErrExist) {
		return err
	}
	return nil
}

// build returns a program of this version. args are those of go build.
func (v *version) build(t *testing.T, name string, args ...string) string {
	t.Helper()
	v.mu.Lock()
	defer v.mu.Unlock()
	path := filepath.Join(v.bin, name)
	must(t, makeOnce(path, func(path string) error {
		return v.compile(path, args...)
	}))
	return path
}

// compile leaves out the debugging information, which takes most of the linker's time.
func (v *version) compile(path string, args ...string) error {
	goBuild := []string{"go", "build", "-buildvcs=false", "-ldflags=-s -w", "-o", path}
	_, err := output(v.source, append(goBuild, args...)...)
	return err
}

// belay has no version number, so it never replaces a running supervisor.
func (v *version) belay(t *testing.T) string {
	t.Helper()
	return v.build(t, "belay", "./cmd/belay")
}

// client is testdata/client, compiled against this version.
func (v *version) client(t *testing.T) string {
	t.Helper()
	path, err := filepath.Abs("testdata/client/main.go")
	must(t, err)
	return v.build(t, fmt.Sprintf("client-%.8x", sha256.Sum256([]byte(readFile(t, path)))), path)
}

func readFile(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	must(t, err)
	return string(data)
}

// writeFile makes an executable file. No process starts meanwhile: it would inherit the open file, and until its own
// exec the kernel would refuse to run that file.
func writeFile(t *testing.T, path, text string) {
	t.Helper()
	must(t, os.MkdirAll(filepath.Dir(path), 0o755))
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	must(t, os.WriteFile(path, []byte(text), 0o755))
}
