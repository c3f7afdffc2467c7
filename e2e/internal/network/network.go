//go:build e2e && linux

// Package network runs a test again where there is only a loopback device, which takes user namespaces and no root.
package network

import (
	"errors"
	"fmt"
	"net/netip"
	"os"
	"os/exec"
	"runtime"
	"syscall"

	"golang.org/x/sys/unix"
)

const marker = "E2E_OWN_NETWORK"

// Isolated reports whether RunIsolated started this process.
func Isolated() bool { return os.Getenv(marker) != "" }

// RunIsolated runs cmd to its end in a new network, whose device is down until RaiseLoopback.
// If this process dies first, cmd gets the signal.
func RunIsolated(cmd *exec.Cmd, orphaned syscall.Signal) error {
	// Pdeathsig fires when the forking thread ends, so that thread must outlive the child.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	cmd.Env = append(cmd.Environ(), marker+"=1")
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags:  syscall.CLONE_NEWUSER | syscall.CLONE_NEWNET,
		UidMappings: []syscall.SysProcIDMap{{HostID: os.Getuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{HostID: os.Getgid(), Size: 1}},
		Pdeathsig:   orphaned,
	}
	if err := cmd.Run(); err != nil {
		return fmt.Errorf("in new user and network namespaces: %w", err)
	}
	return nil
}

// RaiseLoopback brings the device up.
func RaiseLoopback() error {
	return configure("lo", unix.SIOCSIFFLAGS, func(request *unix.Ifreq) error {
		request.SetUint16(unix.IFF_UP)
		return nil
	})
}

// AddAddress gives the device a second IPv4 address, whose whole network (a /24 for 192.x) is then local.
func AddAddress(address netip.Addr) error {
	return configure("lo:alias", unix.SIOCSIFADDR, func(request *unix.Ifreq) error {
		return request.SetInet4Addr(address.AsSlice())
	})
}

func configure(device string, operation uint, fill func(*unix.Ifreq) error) error {
	request, err := unix.NewIfreq(device)
	if err == nil {
		err = fill(request)
	}
	if err != nil {
		return err
	}
	socket, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM, 0)
	if err != nil {
		return err
	}
	return errors.Join(unix.IoctlIfreq(socket, operation, request), unix.Close(socket))
}
