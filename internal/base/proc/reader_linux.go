package proc

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// A Family is the processes below Root.
type Family struct {
	Root int
	// Stranger, if set, picks the children of Root that are left out, with all below them.
	Stranger func(pid int) bool
}

// Awaits reports whether a thread of the family is asleep in a system call that
// input at the terminal would end. An error means that none was found, and that
// some thread could not be looked into, which takes the right to trace it.
func Awaits(f Family, terminal fs.FileInfo) (bool, error) {
	var unseen error
	for t, err := range f.threads(terminal) {
		if err == nil {
			var s sleep
			s, err = t.sleep()
			if slices.ContainsFunc(s.watched, t.leadsToTerminal) {
				return true, nil
			}
			err = t.unlessGone(err)
		}
		unseen = errors.Join(unseen, err)
	}
	return false, unseen
}

// OnlyAwaits reports whether the family can do nothing until input comes: one thread
// at least sleeps on the terminal alone, and all others wait for a child. In doubt it is false.
func OnlyAwaits(f Family, terminal fs.FileInfo) bool {
	reads := false
	for t, err := range f.threads(terminal) {
		if err != nil {
			return false
		}
		s, err := t.sleep()
		switch {
		case t.unlessGone(err) != nil:
			return false
		case err != nil || s.call == unix.SYS_WAIT4 || s.call == unix.SYS_WAITID:
		case len(s.watched) == 1 && t.isTerminal(s.watched[0]):
			reads = true
		default:
			return false
		}
	}
	return reads
}

// threads yields each thread of the family, or why some could not be listed.
func (f Family) threads(terminal fs.FileInfo) iter.Seq2[thread, error] {
	return func(yield func(thread, error) bool) {
		for tree := []int{f.Root}; len(tree) > 0; tree = tree[1:] {
			tasks := fmt.Sprintf("/proc/%d/task/", tree[0])
			threads, err := os.ReadDir(tasks)
			if unlessGone(err) != nil && !yield(thread{}, err) {
				return
			}
			for _, entry := range threads {
				t := thread{tasks + entry.Name() + "/", terminal}
				if tree[0] != f.Root && !yield(t, nil) {
					return
				}
				children, err := os.ReadFile(t.dir + "children")
				if t.unlessGone(err) != nil && !yield(thread{}, err) {
					return
				}
				for child := range strings.FieldsSeq(string(children)) {
					n, _ := strconv.Atoi(child)
					if tree[0] != f.Root || f.Stranger == nil || !f.Stranger(n) {
						tree = append(tree, n)
					}
				}
			}
		}
	}
}

func unlessGone(err error) error {
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ESRCH) {
		return nil
	}
	return err
}

// thread is a task's directory, and the terminal in question.
type thread struct {
	dir      string
	terminal fs.FileInfo
}

// unlessGone tells a thread that has ended from one whose files are hidden.
func (t thread) unlessGone(err error) error {
	if err == nil {
		return nil
	}
	// One that is ending has lost its memory, and its files then belong to root.
	if size, err := os.ReadFile(t.dir + "statm"); err != nil || strings.HasPrefix(string(size), "0 ") {
		return unlessGone(err)
	}
	return err
}

// maxWatched bounds how much of a poll's or a select's list is read.
const maxWatched = 4096

// sleep is the system call that a thread is in, with the descriptors whose input would end it.
type sleep struct {
	call    uint64
	watched []int
}

func (t thread) sleep() (sleep, error) {
	text, err := os.ReadFile(t.dir + "syscall")
	if err != nil {
		return sleep{}, err
	}
	var call, first, second uint64
	if n, _ := fmt.Sscan(string(text), &call, &first, &second); n < 3 {
		return sleep{}, nil // it is running, or stopped outside any call
	}
	var watched []int
	switch modern(call) {
	case unix.SYS_READ, unix.SYS_READV, unix.SYS_SPLICE, unix.SYS_EPOLL_PWAIT, unix.SYS_EPOLL_PWAIT2:
		watched = []int{int(int32(first))}
	case unix.SYS_PPOLL, unix.SYS_RESTART_SYSCALL: // a poll that was stopped goes on under that number
		list := make([]unix.PollFd, min(second, maxWatched))
		err = t.peek(first, list)
		if call == unix.SYS_RESTART_SYSCALL {
			err = nil
		}
		for _, p := range list {
			if p.Events&unix.POLLIN != 0 {
				watched = append(watched, int(p.Fd))
			}
		}
	case unix.SYS_PSELECT6:
		n := int(min(uint32(first), maxWatched))
		set := make([]byte, (n+7)/8)
		err = t.peek(second, set)
		for fd := range n {
			if set[fd/8]>>(fd%8)&1 != 0 {
				watched = append(watched, fd)
			}
		}
	case unix.SYS_IO_URING_ENTER:
		err = errors.New("what io_uring waits for cannot be seen")
	}
	return sleep{call, watched}, err
}

// peek reads from the thread's memory. At address 0 there is nothing.
func (t thread) peek(address uint64, into any) error {
	if address == 0 {
		return nil
	}
	mem, err := os.Open(t.dir + "mem")
	if err != nil {
		return err
	}
	defer mem.Close()
	data := make([]byte, binary.Size(into))
	if _, err := mem.ReadAt(data, int64(address)); err != nil {
		return err
	}
	_, err = binary.Decode(data, binary.NativeEndian, into)
	return err
}

// leadsToTerminal reports whether fd is the terminal, or an epoll that watches it for input.
func (t thread) leadsToTerminal(fd int) bool {
	seen := map[int]bool{}
	for fds := []int{fd}; len(fds) > 0; fds = fds[1:] {
		if seen[fds[0]] {
			continue
		}
		seen[fds[0]] = true
		if t.isTerminal(fds[0]) {
			return true
		}
		details, _ := os.ReadFile(t.dir + "fdinfo/" + strconv.Itoa(fds[0]))
		for line := range strings.Lines(string(details)) {
			var target, events int
			if n, _ := fmt.Sscanf(line, "tfd: %d events: %x", &target, &events); n == 2 && events&unix.EPOLLIN != 0 {
				fds = append(fds, target)
			}
		}
	}
	return false
}

func (t thread) isTerminal(fd int) bool {
	info, err := os.Stat(t.dir + "fd/" + strconv.Itoa(fd))
	if err != nil {
		return false
	}
	devTTY := info.Mode()&fs.ModeCharDevice != 0 && info.Sys().(*syscall.Stat_t).Rdev == unix.Mkdev(5, 0)
	return devTTY || os.SameFile(info, t.terminal)
}
