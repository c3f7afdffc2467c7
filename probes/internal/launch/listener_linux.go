package launch

import (
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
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

// listeningSockets names them as the links in /proc/PID/fd do.
func listeningSockets(address string) (sockets []string) {
	host, port, _ := net.SplitHostPort(address)
	wanted, _ := netip.ParseAddr(host)
	if host != "localhost" && !wanted.IsLoopback() {
		return nil
	}
	const local, state, inode, listening = 1, 3, 9, "0A" // See proc_net(5).
	for _, path := range []string{"/proc/net/tcp", "/proc/net/tcp6"} {
		table, _ := os.ReadFile(path) // There may be no IPv6.
		for row := range strings.Lines(string(table)) {
			fields := strings.Fields(row)
			if len(fields) <= inode || fields[state] != listening {
				continue
			}
			ip, bound := parseProcAddress(fields[local])
			if bound == port && (ip == wanted || ip.IsUnspecified() || host == "localhost" && ip.IsLoopback()) {
				sockets = append(sockets, "socket:["+fields[inode]+"]")
			}
		}
	}
	return sockets
}

// parseProcAddress reads hexadecimal, in which each 32 bits of the address are in the machine's order.
func parseProcAddress(field string) (ip netip.Addr, port string) {
	hexIP, hexPort, _ := strings.Cut(field, ":")
	raw, _ := hex.DecodeString(hexIP)
	for i := 0; i+4 <= len(raw); i += 4 {
		binary.NativeEndian.PutUint32(raw[i:], binary.BigEndian.Uint32(raw[i:]))
	}
	ip, _ = netip.AddrFromSlice(raw)
	number, _ := strconv.ParseUint(hexPort, 16, 16)
	return ip.Unmap(), strconv.FormatUint(number, 10)
}

func holdsAny(pid int, sockets []string) bool {
	links, _ := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", pid)) // The pattern is sound.
	return slices.ContainsFunc(links, func(link string) bool {
		target, _ := os.Readlink(link)
		return slices.Contains(sockets, target)
	})
}
