package main

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"

	"github.com/prometheus/procfs"
)

const (
	insideVariable = "BENCH_CLUSTER_ISOLATED"
	hubAddress     = "10.1.0.1" // the address of the engines and the client
)

// isolate runs this program again in a network of its own, unless it is there already.
func isolate() error {
	if os.Getenv(insideVariable) == strconv.Itoa(os.Getpid()) {
		return nil
	}
	unshare, err := exec.LookPath("unshare")
	if err != nil {
		return fmt.Errorf("this needs Linux, with util-linux and iproute2: %w", err)
	}
	self, err := os.Executable()
	if err != nil {
		return err
	}
	args := append([]string{"unshare", "--net", "--map-root-user", self}, os.Args[1:]...)
	return syscall.Exec(unshare, args, append(os.Environ(), fmt.Sprint(insideVariable, "=", os.Getpid())))
}

// host is a network namespace with two links: one to clients and engines, and one for gossip alone.
type host struct {
	number int
	holder *exec.Cmd // keeps the namespace until its input closes
	input  io.Closer
}

func newHosts(n int) (hosts []*host, err error) {
	err = configure(exec.Command("ip", "-batch", "-"), "link set lo up",
		"link add front up type bridge", "link add gossip up type bridge", "address add "+hubAddress+"/24 dev front")
	for i := 0; i < n && err == nil; i++ {
		h := &host{number: i, holder: exec.Command("unshare", "--net", "sh", "-c", "echo; exec cat")}
		if err = h.open(); err == nil {
			hosts = append(hosts, h)
			err = h.connect()
		}
	}
	return hosts, err
}

func (h *host) open() (err error) {
	if h.input, err = h.holder.StdinPipe(); err != nil {
		return err
	}
	output, err := h.holder.StdoutPipe()
	if err != nil {
		return err
	}
	if err := h.holder.Start(); err != nil {
		return err
	}
	_, err = bufio.NewReader(output).ReadString('\n')
	return err
}

func (h *host) connect() error {
	for bridge, address := range map[string]string{"front": h.front(), "gossip": h.gossip()} {
		add := fmt.Sprintf("link add %[1]s%[2]d master %[1]s up type veth peer name %[1]s netns %[3]d", bridge, h.number, h.holder.Process.Pid)
		if err := configure(exec.Command("ip", "-batch", "-"), add); err != nil {
			return err
		}
		if err := configure(h.command("ip", "-batch", "-"), "address add "+address+"/24 dev "+bridge, "link set "+bridge+" up"); err != nil {
			return err
		}
	}
	return nil
}

func configure(ip *exec.Cmd, lines ...string) error {
	ip.Stdin = strings.NewReader(strings.Join(lines, "\n") + "\n")
	if output, err := ip.CombinedOutput(); err != nil {
		return fmt.Errorf("ip %q: %w: %s", lines, err, output)
	}
	return nil
}

func (h *host) front() string  { return fmt.Sprint("10.1.0.", 10+h.number) }
func (h *host) gossip() string { return fmt.Sprint("10.2.0.", 10+h.number) }

func (h *host) command(args ...string) *exec.Cmd {
	return exec.Command("nsenter", append([]string{"--net", "--target", strconv.Itoa(h.holder.Process.Pid)}, args...)...)
}

// cut silently drops all gossip to and from the host if off is true, and lets it through again if not.
func (h *host) cut(off bool) error {
	master := "master gossip"
	if off {
		master = "nomaster"
	}
	return configure(exec.Command("ip", "-batch", "-"), fmt.Sprintf("link set gossip%d %s", h.number, master))
}

// gossipBytes is all that the host has sent on its gossip link, headers included.
func (h *host) gossipBytes() (float64, error) {
	holder, err := procfs.NewProc(h.holder.Process.Pid)
	if err != nil {
		return 0, err
	}
	links, err := holder.NetDev()
	link, found := links["gossip"]
	if !found {
		return 0, errors.Join(errors.New("the gossip link has no counters"), err)
	}
	return float64(link.TxBytes), nil
}

func (h *host) close() {
	_ = h.input.Close()
	_ = h.holder.Wait() // The namespace is released however the process ends.
}
