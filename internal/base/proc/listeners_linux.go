package proc

import (
	"bufio"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"net/netip"
	"os"
	"strconv"
	"strings"
)

// A Listener is a listening TCP socket.
type Listener struct {
	Addr netip.AddrPort
	// Socket is what a descriptor of it links to under /proc.
	Socket string
}

// Listeners returns the TCP sockets that listen on a port, in the network namespace of a process.
func Listeners(pid int, port uint16) ([]Listener, error) {
	v4, err := readListeners(fmt.Sprintf("/proc/%d/net/tcp", pid), port)
	if err != nil {
		return nil, err
	}
	v6, err := readListeners(fmt.Sprintf("/proc/%d/net/tcp6", pid), port)
	if errors.Is(err, fs.ErrNotExist) {
		err = nil // a kernel without IPv6
	}
	return append(v4, v6...), err
}

func readListeners(table string, port uint16) (found []Listener, err error) {
	f, err := os.Open(table)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	const addressAt, stateAt, inodeAt, listening = 1, 3, 9, "0A"
	lines := bufio.NewScanner(f)
	lines.Scan() // the heading
	for lines.Scan() {
		fields := strings.Fields(lines.Text())
		if len(fields) <= inodeAt || fields[stateAt] != listening {
			break // the kernel lists the listeners first
		}
		if addr := tableAddress(fields[addressAt]); addr.Port() == port {
			found = append(found, Listener{addr, "socket:[" + fields[inodeAt] + "]"})
		}
	}
	return found, lines.Err()
}

// tableAddress reads an address that is printed as 32-bit words in the machine's byte order.
func tableAddress(text string) netip.AddrPort {
	words, number, _ := strings.Cut(text, ":")
	raw, _ := hex.DecodeString(words)
	for i := 0; i+4 <= len(raw); i += 4 {
		binary.NativeEndian.PutUint32(raw[i:], binary.BigEndian.Uint32(raw[i:]))
	}
	addr, _ := netip.AddrFromSlice(raw)
	port, _ := strconv.ParseUint(number, 16, 16)
	return netip.AddrPortFrom(addr.Unmap(), uint16(port))
}

// SocketsBelow returns the sockets that the descendants of pid hold, as Listener.Socket names them.
// It leaves out those of a process that the caller may not trace.
func SocketsBelow(pid int) (map[string]bool, error) {
	tree, err := Descendants(pid)
	held := map[string]bool{}
	for _, p := range tree {
		dir := fmt.Sprintf("/proc/%d/fd/", p.PID)
		entries, _ := os.ReadDir(dir)
		for _, e := range entries {
			if target, _ := os.Readlink(dir + e.Name()); strings.HasPrefix(target, "socket:") {
				held[target] = true
			}
		}
	}
	return held, err
}
