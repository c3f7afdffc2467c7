package progress

import (
	"fmt"
	"io"
	"os"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	kit "github.com/warmgate/warmgate/internal/testkit"
)

// onTerminal returns all that a printer wrote to a new terminal of 20 columns.
func onTerminal(t *testing.T, use func(p *Printer, screen *kit.Buffer)) string {
	master, err := os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0)
	if err != nil {
		t.Skip("no terminals here:", err)
	}
	defer master.Close()
	fd := int(master.Fd())
	kit.Must(t, unix.IoctlSetPointerInt(fd, unix.TIOCSPTLCK, 0))
	kit.Must(t, unix.IoctlSetWinsize(fd, unix.TIOCSWINSZ, &unix.Winsize{Row: 24, Col: 20}))
	number, err := unix.IoctlGetInt(fd, unix.TIOCGPTN)
	kit.Must(t, err)
	terminal, err := os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|unix.O_NOCTTY, 0)
	kit.Must(t, err)

	var screen kit.Buffer
	copied := make(chan struct{})
	go func() {
		_, _ = io.Copy(&screen, master) // It ends with EIO.
		close(copied)
	}()
	p := New(terminal)
	use(p, &screen)
	p.Close()
	kit.Must(t, terminal.Close())
	<-copied
	return timeless(screen.String())
}

func TestATerminalHasOneLineThatChanges(t *testing.T) {
	t.Setenv("TERM", "xterm")
	const step = "[] a step too " + clearLine // within 19 columns
	got := onTerminal(t, func(p *Printer, screen *kit.Buffer) {
		p.Doing("a step too long for the line")
		p.Say("a line that stays is never cut")
		kit.Eventually(t, "its clock ticks", func() bool { return strings.Count(screen.String(), "a step") >= 3 })
	})
	kit.Equal(t, "all else", strings.ReplaceAll(got, step, ""), "[] a line that stays is never cut\r\n")
	kit.Equal(t, "it is drawn first, and cleared last", strings.HasPrefix(got, step) && strings.HasSuffix(got, step), true)
}

func TestADumbTerminalGetsPlainLines(t *testing.T) {
	t.Setenv("TERM", "dumb")
	kit.Equal(t, "output", onTerminal(t, func(p *Printer, _ *kit.Buffer) { p.Doing("step") }), "[] step\r\n")
}
