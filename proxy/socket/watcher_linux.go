package socket

import (
	"errors"
	"os"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"
)

// Watcher detects hang-ups on any number of connections, with one goroutine and a private epoll set.
type Watcher struct {
	file *os.File
	raw  syscall.RawConn
	done sync.WaitGroup

	mu     sync.Mutex
	conns  map[uint64]*tcpConn // by a counter, since descriptors are reused
	lastID uint64
}

// NewWatcher starts a Watcher. It returns nil, which selects the portable method, if epoll is not available.
func NewWatcher() *Watcher {
	fd, err := unix.EpollCreate1(unix.EPOLL_CLOEXEC)
	if err != nil {
		return nil
	}
	// The set is non-blocking, so that the runtime's poller parks the goroutine and no thread is held.
	nonblockErr := unix.SetNonblock(fd, true)
	w := &Watcher{file: os.NewFile(uintptr(fd), "epoll"), conns: map[uint64]*tcpConn{}}
	if w.raw, err = w.file.SyscallConn(); err != nil || nonblockErr != nil {
		w.Close()
		return nil
	}
	w.done.Go(func() { _ = w.raw.Read(w.collect) }) // Returns when the file is closed.
	return w
}

// Close stops w, which may be nil. Close its connections first.
func (w *Watcher) Close() {
	if w != nil {
		_ = w.file.Close() // Nothing was written.
		w.done.Wait()
	}
}

func (w *Watcher) add(c *tcpConn) error {
	w.mu.Lock()
	w.lastID++
	c.watchID = w.lastID
	w.conns[c.watchID] = c
	w.mu.Unlock()

	event := unix.EpollEvent{Events: unix.EPOLLRDHUP | unix.EPOLLONESHOT, Fd: int32(c.watchID), Pad: int32(c.watchID >> 32)}
	var connErr, addErr error
	setErr := w.raw.Control(func(set uintptr) {
		connErr = c.raw.Control(func(fd uintptr) {
			addErr = unix.EpollCtl(int(set), unix.EPOLL_CTL_ADD, int(fd), &event)
		})
	})
	err := errors.Join(setErr, connErr, addErr)
	if err != nil {
		w.remove(c)
	}
	return err
}

// remove forgets c. The kernel drops it from the set when it is closed.
func (w *Watcher) remove(c *tcpConn) {
	w.mu.Lock()
	defer w.mu.Unlock()
	delete(w.conns, c.watchID)
}

// collect handles every pending event and returns false, to wait for the next.
func (w *Watcher) collect(set uintptr) bool {
	var events [128]unix.EpollEvent
	for {
		n, err := unix.EpollWait(int(set), events[:], 0)
		if errors.Is(err, unix.EINTR) {
			continue
		}
		if n <= 0 {
			return false
		}
		for _, event := range events[:n] {
			w.mu.Lock()
			c := w.conns[uint64(uint32(event.Pad))<<32|uint64(uint32(event.Fd))]
			w.mu.Unlock()
			if c != nil {
				c.hungUp()
			}
		}
	}
}
