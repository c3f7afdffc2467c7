package host

import (
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// An Alarm sleeps to the microsecond. Go's timers wake an idle process up to a millisecond
// late, which is several times the latency that a proxy adds.
type Alarm struct {
	fd   int
	file *os.File
}

// NewAlarm returns one that must be closed.
func NewAlarm() (*Alarm, error) {
	fd, err := unix.TimerfdCreate(unix.CLOCK_MONOTONIC, unix.TFD_NONBLOCK|unix.TFD_CLOEXEC)
	if err != nil {
		return nil, os.NewSyscallError("timerfd_create", err)
	}
	return &Alarm{fd, os.NewFile(uintptr(fd), "alarm")}, nil
}

// Sleep returns at once if d is not positive.
func (a *Alarm) Sleep(d time.Duration) error {
	if d <= 0 {
		return nil
	}
	if err := unix.TimerfdSettime(a.fd, 0, &unix.ItimerSpec{Value: unix.NsecToTimespec(int64(d))}, nil); err != nil {
		return os.NewSyscallError("timerfd_settime", err)
	}
	var expiries [8]byte
	_, err := a.file.Read(expiries[:])
	return err
}

// Close frees its descriptor.
func (a *Alarm) Close() error { return a.file.Close() }
