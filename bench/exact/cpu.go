package main

import (
	"errors"
	"runtime"
	"time"

	"golang.org/x/sys/unix"
)

// cpuTime returns what the whole process spends on work, collecting its garbage included. Unlike
// the time on the clock, that holds on a busy machine.
func cpuTime(work func() error) (time.Duration, error) {
	runtime.GC() // of what came before
	var start, end unix.Timespec
	err := errors.Join(
		unix.ClockGettime(unix.CLOCK_PROCESS_CPUTIME_ID, &start),
		work(),
		unix.ClockGettime(unix.CLOCK_PROCESS_CPUTIME_ID, &end),
	)
	return time.Duration(end.Nano() - start.Nano()), err
}
