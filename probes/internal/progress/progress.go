// Package progress tells the user what a probe is doing: on a terminal in one line that changes, and elsewhere in plain lines.
package progress

import (
	"fmt"
	"io"
	"os"
	"sync"
	"time"

	"golang.org/x/term"

	"github.com/warmgate/warmgate/internal/human"
)

const clearLine = "\r\x1b[K"

// Printer is safe for concurrent use.
type Printer struct {
	out      io.Writer
	terminal *os.File // nil unless out is a terminal
	began    time.Time

	mu      sync.Mutex
	doing   string
	refresh *time.Timer
}

// New prints to out. Call Close before printing anything else there.
func New(out io.Writer) *Printer {
	p := &Printer{out: out, began: time.Now()}
	if file, ok := out.(*os.File); ok && term.IsTerminal(int(file.Fd())) && os.Getenv("TERM") != "dumb" {
		p.terminal = file
	}
	return p
}

// OnTerminal reports whether Doing can be called often without filling a log.
func (p *Printer) OnTerminal() bool { return p.terminal != nil }

// Say prints a line that stays.
func (p *Printer) Say(format string, args ...any) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.clear()
	fmt.Fprintln(p.out, p.stamp(fmt.Sprintf(format, args...)))
	p.draw()
}

// Doing names the step under way.
func (p *Printer) Doing(format string, args ...any) {
	if p.terminal == nil {
		p.Say(format, args...)
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.clear()
	p.doing = fmt.Sprintf(format, args...)
	p.draw()
}

// Close removes the changing line.
func (p *Printer) Close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.clear()
	p.doing = ""
}

func (p *Printer) stamp(text string) string {
	elapsed := int(time.Since(p.began).Seconds())
	return fmt.Sprintf("[%02d:%02d] %s", elapsed/60, elapsed%60, human.Printable(text))
}

func (p *Printer) clear() {
	if p.doing != "" {
		p.refresh.Stop()
		fmt.Fprint(p.out, clearLine)
	}
}

// draw keeps within the terminal's width, since a wrapped line could not be cleared.
func (p *Printer) draw() {
	if p.doing == "" {
		return
	}
	width, _, err := term.GetSize(int(p.terminal.Fd()))
	if err != nil || width < 2 {
		width = 80
	}
	fmt.Fprintf(p.out, "%.*s", width-1, p.stamp(p.doing))
	p.refresh = time.AfterFunc(time.Second, func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.clear()
		p.draw()
	})
}
