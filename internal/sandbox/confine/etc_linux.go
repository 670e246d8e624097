package confine

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/belay/belay/policies"
)

// ownEtc holds the sandbox's own versions of files in /etc.
const ownEtc = "/run/belay/etc"

// writeEtc gives the agent's uid a name and a home, its host name an address, and its resolvers a name server.
func writeEtc(s *setup) error {
	uid, gid := os.Getuid(), os.Getgid()
	agent := fmt.Sprintf("agent:x:%d:%d::%s:/bin/sh\n", uid, gid, s.inside(policies.Full).Home)
	files := map[string]string{
		"passwd": "root:x:0:0::/root:/bin/sh\n" + agent + "nobody:x:65534:65534::/:/bin/false\n",
		"group":  fmt.Sprintf("root:x:0:\nagent:x:%d:\nnogroup:x:65534:\n", gid),
		"hosts":  "127.0.0.1 localhost " + s.Hostname + "\n",
	}
	maps.Copy(files, resolverFiles())
	if err := os.MkdirAll(ownEtc, 0o755); err != nil {
		return err
	}
	for name, text := range files {
		if err := os.WriteFile(filepath.Join(ownEtc, name), []byte(text), 0o644); err != nil {
			return err
		}
	}
	return nil
}

// overlayEtc mounts each file of ownEtc that is not mounted now on the host's file or link, if the host has one.
func overlayEtc() error {
	entries, err := os.ReadDir(ownEtc)
	if err != nil {
		return err
	}
	for _, e := range entries {
		source, target := filepath.Join(ownEtc, e.Name()), filepath.Join(etc, e.Name())
		own, _ := os.Lstat(source)
		if now, err := os.Lstat(target); err != nil || os.SameFile(own, now) {
			continue
		}
		tree, err := copyTree(source, 0, readOnly)
		if err == nil {
			err = unix.MoveMount(tree, "", unix.AT_FDCWD, target, unix.MOVE_MOUNT_F_EMPTY_PATH)
			_ = unix.Close(tree)
		}
		if err != nil {
			return fmt.Errorf("cannot mount %s: %w", target, err)
		}
	}
	return nil
}
