//go:build e2e && linux

package kubernetes

import (
	"errors"
	"fmt"
	"net/netip"
	"os"
	"os/exec"
	"runtime"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"
)

const (
	cacheDir = "../../.cache/e2e"
	toolsDir = cacheDir + "/kubernetes/bin/"
	binary   = cacheDir + "/warmgate-static" // all that the image holds
	chartDir = "../../deploy/helm/warmgate"
)

// The node's and the pods' addresses are on the loopback device of a network that has no other.
// They are not in 127.0.0.0/8, which the API server refuses in an EndpointSlice.
var nodeAddress = netip.MustParseAddr("192.0.2.1")

func TestMain(m *testing.M) {
	const marker = "E2E_OWN_NETWORK"
	var err error
	if os.Getenv(marker) == "" {
		err = rerunInOwnNetwork(marker)
	} else if err = raiseLoopback(); err == nil {
		m.Run()
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func rerunInOwnNetwork(marker string) error {
	if _, err := os.Stat(toolsDir); err != nil {
		return fmt.Errorf("%w: run e2e/install_kubernetes.sh first", err)
	}
	build := exec.Command("go", "build", "-o", binary, "../../cmd/warmgate")
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	if output, err := build.CombinedOutput(); err != nil {
		return fmt.Errorf("go build: %w\n%s", err, output)
	}

	runtime.LockOSThread() // Pdeathsig fires when the forking thread ends.
	cmd := exec.Command("/proc/self/exe", os.Args[1:]...)
	cmd.Env = append(os.Environ(), marker+"=1")
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags:  syscall.CLONE_NEWUSER | syscall.CLONE_NEWNET,
		UidMappings: []syscall.SysProcIDMap{{HostID: os.Getuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{HostID: os.Getgid(), Size: 1}},
		Pdeathsig:   syscall.SIGKILL,
	}
	if err := cmd.Run(); err != nil {
		return fmt.Errorf("in new user and network namespaces: %w", err)
	}
	return nil
}

// raiseLoopback gives the device the node's address, which makes that whole /24 local.
func raiseLoopback() error {
	socket, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM, 0)
	if err != nil {
		return err
	}
	defer func() { _ = unix.Close(socket) }()
	up, upErr := unix.NewIfreq("lo")
	alias, aliasErr := unix.NewIfreq("lo:pods")
	if err := errors.Join(upErr, aliasErr); err != nil {
		return err
	}
	up.SetUint16(unix.IFF_UP)
	return errors.Join(
		unix.IoctlIfreq(socket, unix.SIOCSIFFLAGS, up),
		alias.SetInet4Addr(nodeAddress.AsSlice()),
		unix.IoctlIfreq(socket, unix.SIOCSIFADDR, alias),
	)
}
