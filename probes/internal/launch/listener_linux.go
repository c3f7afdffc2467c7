package launch

import (
	"fmt"
	"net"
	"slices"
	"strconv"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"
)

// servesAt returns a test for the process that listens at a loopback address, and its descendants.
func servesAt(address string) func(pid int) bool {
	sockets := listeningSockets(address)
	return func(pid int) bool {
		// Process 1 may hold a service's socket for it, and is everyone's ancestor.
		for len(sockets) > 0 && pid > 1 {
			if holdsAny(pid, sockets) {
				return true
			}
			s, err := statusOf(pid)
			if err != nil {
				break
			}
			pid = s.parent
		}
		return false
	}
}

// listeningSockets returns the sockets that listen at a loopback address, named as the links in /proc/PID/fd name them.
func listeningSockets(address string) (sockets []string) {
	host, port, _ := net.SplitHostPort(address)
	wanted := net.ParseIP(host)
	proc, err := procfs.NewDefaultFS()
	if err != nil || host != "localhost" && !wanted.IsLoopback() {
		return nil
	}
	// A table that cannot be read lists no socket.
	ipv4, _ := proc.NetTCP()  //nolint:staticcheck // Its replacement is a netlink library, which a rare look-up does not justify.
	ipv6, _ := proc.NetTCP6() //nolint:staticcheck // As above.
	for _, socket := range slices.Concat(ipv4, ipv6) {
		ip := socket.LocalAddr
		atHost := ip.Equal(wanted) || ip.IsUnspecified() || host == "localhost" && ip.IsLoopback()
		if atHost && socket.St == unix.BPF_TCP_LISTEN && strconv.FormatUint(socket.LocalPort, 10) == port {
			sockets = append(sockets, fmt.Sprintf("socket:[%d]", socket.Inode))
		}
	}
	return sockets
}

func holdsAny(pid int, sockets []string) bool {
	process, err := procfs.NewProc(pid)
	if err != nil {
		return false
	}
	targets, _ := process.FileDescriptorTargets() // Those of another user's process cannot be read.
	return slices.ContainsFunc(targets, func(target string) bool { return slices.Contains(sockets, target) })
}
