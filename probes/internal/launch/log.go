package launch

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"syscall"
	"time"
)

const (
	logHead = 32 << 20
	logTail = 2 << 20
	// maxLine is how much output is buffered while waiting for the end of a line.
	maxLine = 64 << 10
	// maxPipeSize is the largest buffer that Linux lets a process give a pipe.
	maxPipeSize = 1 << 20
)

// A logPipe carries a worker's output to its file, with secrets hidden.
type logPipe struct {
	pipe     *os.File
	file     *cappedFile
	redactor redactor
	copied   chan struct{}
}

// openLog creates a log file, and returns the write end of a pipe into it. The caller closes that end.
func openLog(path string, s *secrets) (*os.File, *logPipe, error) {
	file, err := os.OpenFile(path, os.O_CREATE|os.O_TRUNC|os.O_WRONLY, 0o600)
	if err != nil {
		return nil, nil, err
	}
	pipe, output, err := os.Pipe()
	if err != nil {
		return nil, nil, errors.Join(err, file.Close())
	}
	l := &logPipe{pipe: pipe, file: &cappedFile{file: file, head: logHead, tailSize: logTail}, copied: make(chan struct{})}
	l.redactor = redactor{secrets: s, write: l.file.write}
	go func() {
		defer close(l.copied)
		_, _ = io.Copy(&l.redactor, pipe) // It ends with the writers, or at close's deadline.
	}()
	return output, l, nil
}

// close drains what the pipe holds now. It does not wait for the end, since a stray process may keep the pipe open.
func (l *logPipe) close() error {
	_ = l.pipe.SetReadDeadline(time.Now()) // Pipes have deadlines on Linux and macOS.
	<-l.copied
	if raw, err := l.pipe.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { // It is still open.
			rest := make([]byte, maxPipeSize)
			n, _ := syscall.Read(int(fd), rest) // An empty pipe fails, and does not block.
			_, _ = l.redactor.Write(rest[:max(n, 0)])
		})
	}
	l.redactor.flush()
	return errors.Join(l.pipe.Close(), l.file.close())
}

// A redactor hides secrets in a stream. It works on whole lines, so that a secret is found however writes split it.
type redactor struct {
	secrets *secrets
	write   func(string)
	pending string
}

func (r *redactor) Write(p []byte) (int, error) {
	text := r.pending + string(p)
	end := strings.LastIndexAny(text, "\r\n") + 1
	r.write(r.secrets.hide(text[:end]))
	if r.pending = text[end:]; len(r.pending) > maxLine {
		text = r.secrets.hide(r.pending)
		end = max(len(text)-r.secrets.longest(), 0)
		r.write(text[:end])
		r.pending = text[end:]
	}
	return len(p), nil
}

func (r *redactor) flush() { r.write(r.secrets.hide(r.pending)) }

// A cappedFile gets the head of a text as it comes, and the tail when it is closed.
type cappedFile struct {
	file           *os.File
	head, tailSize int // head counts down
	tail           []byte
	pastHead       int64
	err            error // A full disk must not block the engine, so close reports it.
}

func (c *cappedFile) write(text string) {
	n := min(len(text), c.head)
	c.put(text[:n])
	c.head -= n
	c.pastHead += int64(len(text) - n)
	if c.tail = append(c.tail, text[n:]...); len(c.tail) > 2*c.tailSize {
		c.tail = append(c.tail[:0], c.tail[len(c.tail)-c.tailSize:]...)
	}
}

func (c *cappedFile) put(text string) {
	if c.err == nil && text != "" {
		_, c.err = c.file.WriteString(text)
	}
}

func (c *cappedFile) close() error {
	if lost := c.pastHead - int64(c.tailSize); lost > 0 {
		c.put(fmt.Sprintf("\n[warmgate left out %d bytes here]\n", lost))
		c.tail = c.tail[len(c.tail)-c.tailSize:]
	}
	c.put(string(c.tail))
	return errors.Join(c.err, c.file.Close())
}

// readTail returns the end of a log, or "" if it cannot be read: the launch's failure is still worth reporting.
func readTail(path string) string {
	file, err := os.Open(path)
	if err != nil {
		return ""
	}
	defer file.Close()
	_, _ = file.Seek(-logTail, io.SeekEnd) // A shorter file is read from its start.
	tail, _ := io.ReadAll(file)
	return string(tail)
}
