// Package fspath resolves the links in paths, and compares the results.
package fspath

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// Within reports whether the clean, absolute path is dir or lies below it.
func Within(path, dir string) bool {
	return path == dir || strings.HasPrefix(path, strings.TrimSuffix(dir, "/")+"/")
}

// Real resolves the links in as much of an absolute path as exists.
func Real(path string) string {
	if resolved, err := filepath.EvalSymlinks(path); err == nil || path == filepath.Dir(path) {
		return resolved
	}
	return filepath.Join(Real(filepath.Dir(path)), filepath.Base(path))
}

// Resolve is filepath.EvalSymlinks, but also notes each link that it follows.
// With the error for a missing file, it returns where that would be.
func Resolve(path string, links map[string]string) (string, error) {
	done := "/"
	todo := strings.Split(path, "/")
	for hops := 0; len(todo) > 0; {
		next := filepath.Join(done, todo[0])
		todo = todo[1:]
		info, err := os.Lstat(next)
		if errors.Is(err, fs.ErrNotExist) {
			return filepath.Join(next, filepath.Join(todo...)), err
		} else if err != nil {
			return "", err
		}
		if info.Mode()&fs.ModeSymlink == 0 {
			done = next
			continue
		}
		target, err := os.Readlink(next)
		if err != nil {
			return "", err
		}
		hops++
		if hops > 40 {
			return "", errors.New("too many levels of symbolic links")
		}
		links[next] = target
		todo = append(strings.Split(target, "/"), todo...)
		if filepath.IsAbs(target) {
			done = "/"
		}
	}
	return done, nil
}

// From returns a clean path for one that may be relative to dir. It follows no link.
func From(dir, path string) string {
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(dir, path)
}

// Exists reports whether an entry was seen at path, even a link that leads nowhere.
func Exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}
