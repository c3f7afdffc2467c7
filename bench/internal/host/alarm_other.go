//go:build !linux

package host

import "time"

// An Alarm is only as exact as Go's timers here.
type Alarm struct{}

// NewAlarm cannot fail.
func NewAlarm() (*Alarm, error) { return new(Alarm), nil }

// Sleep returns at once if d is not positive.
func (*Alarm) Sleep(d time.Duration) error {
	time.Sleep(d)
	return nil
}

// Close has nothing to free.
func (*Alarm) Close() error { return nil }
