package confine

import (
	"errors"
	"net"
	"os"

	"golang.org/x/sys/unix"

	"github.com/belay/belay/internal/sandbox/egress"
)

// setUpNetwork prepares a new network namespace. It has only loopback, so no packet can leave it.
func setUpNetwork() error {
	fd, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	lo, err := unix.NewIfreq("lo")
	if err != nil {
		return err
	}
	lo.SetUint16(unix.IFF_UP | unix.IFF_LOOPBACK | unix.IFF_RUNNING)
	if err := unix.IoctlIfreq(fd, unix.SIOCSIFFLAGS, lo); err != nil {
		return err
	}
	// The setting belongs to this namespace. Where /proc/sys is read-only, the ports below 1024 stay closed.
	_ = os.WriteFile("/proc/sys/net/ipv4/ip_unprivileged_port_start", []byte("0"), 0)

	// On loopback, an address makes its whole range local. It also tells getaddrinfo that IPv4 is in use.
	alias, err := unix.NewIfreq("lo:names")
	if err != nil {
		return err
	}
	set := func(request uint, value []byte) error {
		return errors.Join(alias.SetInet4Addr(value), unix.IoctlIfreq(fd, request, alias))
	}
	return errors.Join(
		set(unix.SIOCSIFADDR, egress.Interface.Addr().AsSlice()),
		set(unix.SIOCSIFNETMASK, net.CIDRMask(egress.Interface.Bits(), 32)),
	)
}

// openNameServer returns the UDP socket on which the keeper answers DNS queries. It shares its port with a server of
// the agent's own, and gets the queries because its address is more specific.
func openNameServer() (int, error) {
	fd, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return -1, err
	}
	return fd, errors.Join(
		unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_REUSEADDR, 1),
		unix.Bind(fd, sockaddrOf(egress.NameServer)),
	)
}

// resolverFiles are the files of /etc that send every resolver to the keeper.
func resolverFiles() map[string]string {
	return map[string]string{
		"resolv.conf": "nameserver " + egress.NameServer.Addr().String() + "\n",
		"nsswitch.conf": "passwd: files\ngroup: files\nhosts: files dns\n" +
			"networks: files\nprotocols: files\nservices: files\n",
	}
}
