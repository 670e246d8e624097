package git

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"

	"github.com/belay/belay/internal/base/fspath"
	"github.com/belay/belay/internal/base/lazy"
	"github.com/belay/belay/internal/base/nolink"
)

// maxPointer is the size past which LFS takes no file for a pointer.
const maxPointer = 1024

var lfsPointerText = lazy.Regexp(
	`^version https://git-lfs\.github\.com/spec/v1\n(?:ext-.*\n)*oid sha256:([0-9a-f]{64})\nsize (\d{1,18})\n`)

func lfsName(oid string) string { return filepath.Join("objects", oid[:2], oid[2:4], oid) }

// LFSFiles returns an [Incoming.LFS] that reads from the LFS store of a git directory, and follows no link.
func LFSFiles(gitDir string) func(oid string) (io.ReadCloser, error) {
	return func(oid string) (io.ReadCloser, error) {
		return nolink.OpenRegular(filepath.Join(gitDir, "lfs", lfsName(oid)))
	}
}

func isExact(path string) bool { return fspath.Real(path) == path }

// lfsStore returns the repository's LFS folder, and a folder that holds it. An agent cannot choose either.
func (r *Repo) lfsStore() (within, dir string) {
	named := repository{gitDir: r.Common, common: r.Common}.config(User{}).last("lfs.storage")
	if named == "" || r.store.everWritable(r.Common+"/config") {
		return r.Common, r.Common + "/lfs"
	}
	dir = fspath.Real(fspath.From(r.Common, named))
	return filepath.Dir(dir), dir
}

// takeLFS stores the file of each new pointer, once all of them have the hash that their pointers give.
func (q *quarantine) takeLFS(ctx context.Context) error {
	if q.LFS == nil {
		return nil
	}
	within, store := q.repo.lfsStore()
	sizes := map[string]int64{}
	small := func(o newObject) bool { return o.kind == "blob" && o.size > 120 && o.size < maxPointer }
	err := q.each(ctx, small, func(_ string, content []byte) error {
		match := lfsPointerText().FindStringSubmatch(string(content))
		if match != nil && !fspath.Exists(filepath.Join(store, lfsName(match[1]))) {
			sizes[match[1]], _ = strconv.ParseInt(match[2], 10, 64)
		}
		return nil
	})
	if err != nil {
		return err
	}
	var held []string
	room := q.Limits.Bytes
	for oid, size := range sizes {
		err := q.holdLFS(oid, size, room)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err = errors.Join(err, ctx.Err()); err != nil {
			return fmt.Errorf("cannot take the LFS file %.12s: %w", oid, err)
		}
		held, room = append(held, oid), room-size
	}
	if missing := len(sizes) - len(held); missing > 0 {
		q.Notes = append(q.Notes, fmt.Sprintf("%d of the new LFS pointers came without their files", missing))
	}
	for _, oid := range held {
		err := confined(within, filepath.Join(store, lfsName(oid)), func(root *os.Root, name string) error {
			return copyInto(root, name, filepath.Join(q.dir, "lfs-"+oid))
		})
		if err != nil {
			return fmt.Errorf("cannot store the LFS file %.12s: %w", oid, err)
		}
	}
	return nil
}

// holdLFS copies a file into the quarantine, where it cannot change after it is checked.
func (q *quarantine) holdLFS(oid string, size, room int64) error {
	from, err := q.LFS(oid)
	if err != nil {
		return err
	}
	defer from.Close()
	if size > room {
		return q.tooLarge()
	}
	return copyLFS(filepath.Join(q.dir, "lfs-"+oid), from, oid, size)
}

// copyLFS writes a file, and fails unless that has the hash and the size of a pointer.
func copyLFS(path string, from io.Reader, oid string, size int64) error {
	to, err := os.Create(path)
	if err != nil {
		return err
	}
	sum := sha256.New()
	copied, err := io.Copy(io.MultiWriter(to, sum), io.LimitReader(from, size+1))
	if err := errors.Join(err, to.Close()); err != nil {
		return err
	}
	if copied != size || hex.EncodeToString(sum.Sum(nil)) != oid {
		return errors.New("its content is not what its pointer says")
	}
	return nil
}

// copyInto makes a copy of a file appear whole.
func copyInto(root *os.Root, name, source string) error {
	from, err := os.Open(source)
	if err != nil {
		return err
	}
	defer from.Close()
	if err := root.MkdirAll(filepath.Dir(name), 0o777); err != nil {
		return err
	}
	temp := name + "." + rand.Text()
	to, err := root.OpenFile(temp, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return err
	}
	_, err = io.Copy(to, from)
	if err = errors.Join(err, to.Sync(), to.Close()); err == nil {
		err = root.Rename(temp, name)
	}
	if err != nil {
		_ = root.Remove(temp)
	}
	return err
}
