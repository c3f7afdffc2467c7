// Package state keeps what must outlive a router's process, in a folder that one router holds at a time.
//
// Each [Table] that the router has in memory gets a [Journal], which is one file of JSON lines. The first line names
// the format, and each other line is a record. A file is only appended to or replaced by a rename, so a process that is
// killed leaves at worst a part of a last line. A disk that fails costs only the saving: see [Folder.Err].
package state

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"time"
)

// ErrShared is the error of opening a folder that another router holds.
var ErrShared = errors.New("each router needs a folder of its own")

// timing bounds each wait for the disk.
type timing struct {
	start time.Duration // for the folder to be read, before the router serves
	write time.Duration // for an append
	sync  time.Duration // for an append to a durable table
	close time.Duration // for the last writes
	check time.Duration // between looks at whether the files are in place, and between tries after a failure
}

var defaultTiming = timing{start: 10 * time.Second, write: time.Second, sync: 3 * time.Second, close: 5 * time.Second, check: 5 * time.Second}

// Folder is safe for concurrent use, once Keep has been called for each table.
type Folder struct {
	path    string
	owner   string // the router's host and address, which the lock file holds
	log     *slog.Logger
	timing  timing
	write   func(*os.File, []byte) (int, error) // tests replace it with a disk that fails
	startBy time.Time

	closing  context.Context
	close    context.CancelFunc
	writers  sync.WaitGroup
	journals []interface{ Err() error }

	mu      sync.Mutex // held during I/O, so only the journals' writers take it
	lock    *os.File   // nil until the folder is held
	refused error      // if set, the folder is never tried again
}

// Open takes the folder at path for the router that listens at address. An empty path is the default for that address.
// The only error is ErrShared. The journals report all other failures, and try again.
func Open(path string, address netip.AddrPort, log *slog.Logger) (*Folder, error) {
	return open(path, address, log, defaultTiming)
}

func open(path string, address netip.AddrPort, log *slog.Logger, t timing) (*Folder, error) {
	f := &Folder{path: path, owner: ownerName(address), log: log, timing: t, write: (*os.File).Write, startBy: time.Now().Add(t.start)}
	if path == "" {
		f.path, f.refused = defaultPath(f.owner)
	}
	f.closing, f.close = context.WithCancel(context.Background())
	held := make(chan error, 1)
	f.writers.Go(func() { held <- f.hold() })
	select {
	case err := <-held:
		if errors.Is(err, ErrShared) {
			f.close()
			return nil, err
		}
	case <-time.After(t.start):
	}
	return f, nil
}

// ownerName includes the host, because hosts that share a home folder often run routers at the same address.
func ownerName(address netip.AddrPort) string {
	host, _ := os.Hostname() // The address alone will do.
	host, _, _ = strings.Cut(host, ".")
	ip := strings.ReplaceAll(address.Addr().Unmap().String(), ":", "_")
	if address.Addr().IsUnspecified() {
		ip = "any"
	}
	return fmt.Sprintf("%s-%s-%d", host, ip, address.Port())
}

func defaultPath(owner string) (string, error) {
	root := os.Getenv("XDG_STATE_HOME")
	if !filepath.IsAbs(root) {
		home, err := os.UserHomeDir()
		if err != nil {
			return "", fmt.Errorf("there is no default folder, so set --state-dir: %w", err)
		}
		root = filepath.Join(home, ".local", "state")
	}
	return filepath.Join(root, "warmgate", "routers", owner), nil
}

// Path is empty if no folder was named and the user has no home.
func (f *Folder) Path() string { return f.path }

// Err says why some changes are not being saved, or is nil. It never waits for the disk.
func (f *Folder) Err() (err error) {
	for _, journal := range f.journals {
		err = cmp.Or(err, journal.Err())
	}
	return err
}

// hold makes the folder and locks it, unless this router holds it already. The system releases the lock however the process ends.
func (f *Folder) hold() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	path := filepath.Join(f.path, "lock")
	if f.refused != nil || f.lock != nil && isAt(f.lock, path) {
		return f.refused
	}
	f.release()
	if err := os.MkdirAll(f.path, 0o700); err != nil {
		return err
	}
	lock, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE|syscall.O_NOFOLLOW, 0o600)
	if err != nil {
		return err
	}
	if err := f.take(lock); err != nil {
		return errors.Join(err, lock.Close())
	}
	f.lock = lock
	return nil
}

// take locks the file, and writes the owner's name in it for a router that finds it locked.
func (f *Folder) take(lock *os.File) error {
	err := syscall.Flock(int(lock.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
	if errors.Is(err, syscall.EWOULDBLOCK) {
		holder, _ := io.ReadAll(io.LimitReader(lock, 1<<10)) // A holder that cannot be named is another router.
		if string(holder) == f.owner {
			return fmt.Errorf("%s is still held by the router that had this address before", f.path)
		}
		f.refused = fmt.Errorf("%s is held by the router %q: %w", f.path, holder, ErrShared)
		return f.refused
	}
	if err != nil {
		return &os.PathError{Op: "lock", Path: lock.Name(), Err: err}
	}
	if err := lock.Truncate(0); err != nil {
		return err
	}
	_, err = lock.WriteString(f.owner)
	return err
}

// release gives up the lock. The caller holds f.mu.
func (f *Folder) release() {
	if f.lock != nil {
		_ = f.lock.Close() // Nothing in it needs saving.
		f.lock = nil
	}
}

// isAt reports whether an open file has not been deleted or replaced.
func isAt(file *os.File, path string) bool {
	open, openErr := file.Stat()
	named, namedErr := os.Stat(path)
	return openErr == nil && namedErr == nil && os.SameFile(open, named)
}

// Close writes what is left, and lets the next router have the folder. It waits a few seconds at most.
func (f *Folder) Close() {
	f.close()
	closed := make(chan struct{})
	go func() {
		defer close(closed)
		f.writers.Wait()
		f.mu.Lock()
		defer f.mu.Unlock()
		f.release()
	}()
	select {
	case <-closed:
	case <-time.After(f.timing.close):
	}
}
