package git

import (
	"bufio"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Limits bound what one pack may add to a repository.
type Limits struct {
	// Bytes bounds the pack, the objects once unpacked, and the LFS files, each on their own.
	Bytes       int64
	ObjectBytes int64
	Objects     int
	// Paths bounds the entries that the new trees of one commit expand to.
	Paths int
}

// DefaultLimits are far above an ordinary change, and well below what fills a disk or the memory.
var DefaultLimits = Limits{Bytes: 2 << 30, ObjectBytes: 512 << 20, Objects: 500_000, Paths: 1_000_000}

// unpackLimit is the number of objects from which a pack is stored whole, as in git.
const unpackLimit = 100

// Incoming is work from a repository that nobody vouches for.
type Incoming struct {
	// Pack has what Tip needs and the repository lacks. It is not thin.
	Pack io.Reader
	Tip  string
	// Base is the operator's commit that the work started from, if it is known.
	Base string
	// Withheld, if set, reports whether no new commit may change a path.
	Withheld func(path string) bool
	// LFS, if set, opens the LFS file with a SHA-256.
	LFS func(oid string) (io.ReadCloser, error)
	// Limits are DefaultLimits if left out.
	Limits Limits
}

// Admitted describes work that has passed.
type Admitted struct {
	Tree string
	// Notes are for the operator, and are safe to print.
	Notes []string
}

// Pack writes a pack of all that the tips need and the haves do not. It passes over a have that it lacks.
func (r *Repo) Pack(ctx context.Context, w io.Writer, tips, haves []string) error {
	if err := checkObjectNames(slices.Concat(tips, haves)...); err != nil {
		return err
	}
	haves, err := r.Present(ctx, haves...)
	if err != nil {
		return err
	}
	args := []string{"pack-objects", "--revs", "--stdout", "--delta-base-offset", "-q"}
	return r.Run(ctx, Call{Args: args, Stdin: Revisions(tips, haves), Stdout: w})
}

// Revisions is the input that makes git walk from tips and stop at haves.
func Revisions(tips, haves []string) io.Reader {
	var text strings.Builder
	for _, tip := range tips {
		text.WriteString(tip + "\n")
	}
	for _, have := range haves {
		text.WriteString("^" + have + "\n")
	}
	return strings.NewReader(text.String())
}

// Present returns those of the names that are commits of the repository.
func (r *Repo) Present(ctx context.Context, names ...string) ([]string, error) {
	names = slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !IsObjectName(name) })
	out, err := r.Capture(ctx, Call{Args: FindCommits, Stdin: Revisions(names, nil)})
	return FoundCommits(out), err
}

// FindCommits are git's arguments for looking up the names on its input. FoundCommits reads the answer.
var FindCommits = []string{"cat-file", "--batch-check=%(objectname) %(objecttype)"}

// FoundCommits returns the names that git, run with FindCommits, has found to be commits.
func FoundCommits(out string) (commits []string) {
	for line := range strings.Lines(out) {
		if name, ok := strings.CutSuffix(line, " commit\n"); ok {
			commits = append(commits, name)
		}
	}
	return commits
}

// Admit checks a pack in quarantine, and then adds to the repository the objects that the tip needs, and no others.
// It moves no ref. If it refuses the pack, the repository is as it was.
func (r *Repo) Admit(ctx context.Context, in Incoming) (Admitted, error) {
	if err := checkObjectNames(in.Tip); err != nil {
		return Admitted{}, err
	}
	if in.Limits == (Limits{}) {
		in.Limits = DefaultLimits
	}
	r.sweepQuarantines()
	dir, err := os.MkdirTemp(r.own, "quarantine-")
	if err != nil {
		return Admitted{}, err
	}
	defer os.RemoveAll(dir)
	q := &quarantine{Incoming: in, repo: r, dir: dir}
	for _, step := range []func(context.Context) error{
		q.receive, q.list, q.checkTrees, q.checkPaths, q.checkSubmodules, q.takeLFS, q.release,
	} {
		if err := step(ctx); err != nil {
			return Admitted{}, err
		}
	}
	q.Tree, err = r.TreeOf(ctx, in.Tip)
	return q.Admitted, err
}

// sweepQuarantines removes what killed processes left long ago.
func (r *Repo) sweepQuarantines() {
	others, _ := filepath.Glob(filepath.Join(filepath.Dir(r.own), "belay-git-*", "quarantine-*"))
	for _, dir := range others {
		if info, err := os.Lstat(dir); r.store != "" && err == nil && time.Since(info.ModTime()) > 24*time.Hour {
			_ = os.RemoveAll(filepath.Dir(dir))
		}
	}
}

// A quarantine is an object folder that borrows from the repository, and that the repository knows nothing of.
type quarantine struct {
	Incoming
	Admitted
	repo *Repo
	dir  string
	// listed is git's list of the objects that the tip needs and no branch has. added has the same objects.
	listed string
	added  []newObject
}

type newObject struct {
	name, kind string
	size       int64
}

func (q *quarantine) call(input io.Reader, args ...string) Call {
	// The limit on one allocation stops a small delta from expanding without bound.
	most := strconv.FormatInt(max(q.Limits.ObjectBytes, DefaultLimits.ObjectBytes)+1<<20, 10)
	return Call{Args: args, Stdin: input, Env: []string{"GIT_OBJECT_DIRECTORY=" + q.dir, "GIT_ALLOC_LIMIT=" + most}}
}

func (q *quarantine) git(ctx context.Context, input io.Reader, args ...string) (string, error) {
	return q.repo.Capture(ctx, q.call(input, args...))
}

func (q *quarantine) receive(ctx context.Context) error {
	err := errors.Join(os.Mkdir(q.dir+"/info", 0o700), os.Mkdir(q.dir+"/pack", 0o700),
		os.WriteFile(q.dir+"/info/alternates", []byte("../objects\n"), 0o600))
	if err != nil {
		return err
	}
	limited := &io.LimitedReader{R: q.Pack, N: q.Limits.Bytes + 1}
	pack := bufio.NewReader(limited)
	header, err := pack.Peek(12)
	if err != nil {
		return fmt.Errorf("cannot read the pack: %w", err)
	}
	count := int64(binary.BigEndian.Uint32(header[8:]))
	if string(header[:4]) == "PACK" && count > int64(q.Limits.Objects) {
		return fmt.Errorf("it has %d new git objects, and the limit is %d", count, q.Limits.Objects)
	}
	strict := "--strict"
	if q.repo.partial {
		strict = "--fsck-objects" // a tree may name a file that was never fetched
	}
	_, err = q.git(ctx, pack, "index-pack", "--stdin", strict)
	switch {
	case limited.N == 0:
		return q.tooLarge()
	case err != nil && ctx.Err() == nil:
		return fmt.Errorf("git does not accept its objects: %w", err)
	}
	return err
}

func (q *quarantine) tooLarge() error {
	return fmt.Errorf("it is larger than the limit of %s", inMiB(q.Limits.Bytes))
}

func inMiB(size int64) string { return fmt.Sprintf("%.4g MiB", float64(size)/(1<<20)) }

// list finds the new objects, and so proves that none is missing.
func (q *quarantine) list(ctx context.Context) error {
	if kind, err := q.git(ctx, nil, "cat-file", "-t", q.Tip); err != nil || kind != "commit\n" {
		return errors.Join(fmt.Errorf("the pack has no commit %.12s", q.Tip), ctx.Err())
	}
	branches, err := q.repo.Branches()
	if err != nil {
		return err
	}
	known := []string{q.Base}
	for _, commit := range branches {
		known = append(known, commit)
	}
	if known, err = q.repo.Present(ctx, known...); err != nil {
		return err
	}
	args := []string{"rev-list", "--objects", "--stdin"}
	if q.repo.partial {
		args = append(args, "--missing=allow-promisor")
	}
	if q.listed, err = q.git(ctx, Revisions([]string{q.Tip}, known), args...); err != nil {
		return fmt.Errorf("its history is not complete: %w", err)
	}
	out, err := q.git(ctx, strings.NewReader(q.listed), "cat-file", "--batch-check=%(objectname) %(objecttype) "+
		"%(objectsize) %(rest)")
	if err != nil {
		return err
	}
	var total int64
	for line := range strings.Lines(out) {
		fields := strings.SplitN(strings.TrimSuffix(line, "\n"), " ", 4)
		if len(fields) < 4 {
			return fmt.Errorf("its history is not complete: %.100q", line)
		}
		size, _ := strconv.ParseInt(fields[2], 10, 64)
		if size > q.Limits.ObjectBytes {
			return fmt.Errorf("%.200q is %s, and the limit is %s", fields[3], inMiB(size), inMiB(q.Limits.ObjectBytes))
		}
		if total += size; total > q.Limits.Bytes {
			return q.tooLarge()
		}
		q.added = append(q.added, newObject{name: fields[0], kind: fields[1], size: size})
	}
	return nil
}

// release packs the checked objects again, and stores them in the repository.
func (q *quarantine) release(ctx context.Context) error {
	if len(q.added) == 0 {
		return nil
	}
	store := Call{Args: []string{"index-pack", "--stdin"}}
	if len(q.added) < unpackLimit {
		store.Args = []string{"unpack-objects", "-q"}
	}
	pack := q.call(strings.NewReader(q.listed), "pack-objects", "--local", "--stdout", "--delta-base-offset", "-q",
		"--window=0")
	return q.repo.stream(ctx, pack, func(out *bufio.Reader) error {
		store.Stdin = out
		return q.repo.Run(ctx, store)
	})
}

// stream runs git, and has read take its output.
func (r *Repo) stream(ctx context.Context, c Call, read func(*bufio.Reader) error) error {
	out, in := io.Pipe()
	c.Stdout = in
	done := make(chan error, 1)
	go func() {
		err := r.Run(ctx, c)
		_ = in.CloseWithError(err)
		done <- err
	}()
	err := read(bufio.NewReader(out))
	_ = out.Close()
	if ran := <-done; err == nil {
		return ran
	}
	return err
}
