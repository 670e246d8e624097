package holder

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"

	"github.com/belay/belay/internal/base/fspath"
	"github.com/belay/belay/internal/base/nolink"
	"github.com/belay/belay/internal/base/rpc"
	"github.com/belay/belay/internal/daemon/cluster/podlink"
	"github.com/belay/belay/internal/daemon/cluster/transfer"
	"github.com/belay/belay/internal/store/statedir"
	"github.com/belay/belay/internal/store/trace"
)

const (
	pieceSize = 256 << 10
	// maxArtifacts is above what a run keeps, with the folders on the way.
	maxArtifacts = 100_000
)

// A folderCopy knows how much the controller has of a run's folder. It is not safe for concurrent use.
type folderCopy struct {
	dir statedir.Run
	// sizes is for the files that only grow, and stamps for the others.
	sizes  map[string]int64
	stamps map[string]string
	// unsure holds the growing files whose size at the controller must be asked for.
	unsure map[string]bool
	// recording is the file that sizes speaks of. The keeper starts a new one when that is full.
	recording fs.FileInfo
}

func newFolderCopy(dir statedir.Run) folderCopy {
	return folderCopy{dir: dir, sizes: map[string]int64{}, stamps: map[string]string{}, unsure: map[string]bool{}}
}

// recheck is for a new connection, whose controller may have lost the end of a file.
func (c *folderCopy) recheck() {
	for path := range c.sizes {
		c.unsure[path] = true
	}
}

func (c *folderCopy) name(path string) string { return path[len(c.dir)+1:] }

// A fileEnd is how long a file was at some moment.
type fileEnd struct {
	path string
	size int64
}

func (c *folderCopy) traceEnds() (ends []fileEnd, err error) {
	segments, err := trace.Segments(string(c.dir))
	for _, s := range segments {
		if info, err := os.Stat(s.Path); err == nil {
			ends = append(ends, fileEnd{s.Path, info.Size()})
		}
	}
	return ends, err
}

func (c *folderCopy) sendTrace(ctx context.Context, conn *rpc.Conn, ends []fileEnd) error {
	for i, end := range ends {
		if i < len(ends)-1 { // the controller may have pruned it
			delete(c.unsure, end.path)
		}
		if err := c.sendLines(ctx, conn, end); err != nil {
			return err
		}
	}
	return nil
}

// sendLines sends the whole lines of a growing file, up to an end.
func (c *folderCopy) sendLines(ctx context.Context, conn *rpc.Conn, end fileEnd) error {
	if c.sizes[end.path] >= end.size && !c.unsure[end.path] {
		return nil
	}
	f, err := os.Open(end.path)
	if err != nil {
		return err
	}
	defer f.Close()
	for {
		offset := c.sizes[end.path]
		lines, err := io.ReadAll(io.NewSectionReader(f, offset, max(0, end.size-offset)))
		lines = lines[:bytes.LastIndexByte(lines, '\n')+1]
		if err != nil || len(lines) == 0 && !c.unsure[end.path] {
			return err
		}
		for inStep := true; inStep; inStep = len(lines) > 0 && c.sizes[end.path] == offset {
			piece := podlink.Piece{Path: c.name(end.path), Offset: offset, Data: lines[:min(len(lines), pieceSize)]}
			size, err := podlink.Append.Call(ctx, conn, piece)
			if err != nil {
				return err
			}
			c.sizes[end.path] = size
			delete(c.unsure, end.path)
			lines, offset = lines[len(piece.Data):], offset+int64(len(piece.Data))
		}
	}
}

// sendFiles sends the files that have changed, but for the trace. It goes on after one that is refused.
func (c *folderCopy) sendFiles(ctx context.Context, conn *rpc.Conn, ended bool) error {
	paths := append([]string{c.dir.Recipe()}, c.dir.SnapshotFiles()...)
	var errs []error
	if ended {
		paths = append(paths, c.dir.Screen(), c.dir.Log())
		_ = nolink.Walk(c.dir.Artifacts(), maxArtifacts, func(path string, e fs.DirEntry) bool { // most runs have none
			if e.Type().IsRegular() {
				paths = append(paths, path)
			}
			return true
		})
		errs = append(errs, c.sendRecording(ctx, conn))
	}
	for _, path := range paths {
		errs = append(errs, c.sendIfChanged(ctx, conn, path))
	}
	return errors.Join(errs...)
}

func (c *folderCopy) sendIfChanged(ctx context.Context, conn *rpc.Conn, path string) error {
	stamp := nolink.Stamp(path)
	if !fspath.Exists(path) || stamp == c.stamps[path] {
		return nil
	}
	err := store(ctx, conn, c.name(path), func(w io.Writer) error {
		_, err := nolink.Copy(w, path, transfer.MaxFile)
		return err
	})
	if err == nil {
		c.stamps[path] = stamp
	}
	return err
}

func (c *folderCopy) sendRecording(ctx context.Context, conn *rpc.Conn) error {
	path := c.dir.Recording()
	info, err := os.Stat(path)
	if err != nil {
		return nil //nolint:nilerr // the run has none yet
	}
	if err := c.sendIfChanged(ctx, conn, path+".1"); err != nil {
		return err
	}
	if c.recording != nil && !os.SameFile(c.recording, info) {
		if err := store(ctx, conn, c.name(path), func(io.Writer) error { return nil }); err != nil {
			return err
		}
		c.sizes[path] = 0
	}
	c.recording = info
	return c.sendLines(ctx, conn, fileEnd{path, info.Size()})
}

// store replaces a file in the controller's copy of the run's folder.
func store(ctx context.Context, conn *rpc.Conn, name string, write func(io.Writer) error) error {
	content, err := transfer.Upload(ctx, conn, write)
	if err == nil {
		_, err = podlink.Store.Call(ctx, conn, podlink.File{Path: name, Content: content})
	}
	if err != nil {
		return fmt.Errorf("cannot send %.200q: %w", name, err)
	}
	return nil
}
