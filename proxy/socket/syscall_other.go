//go:build !linux

package socket

import "syscall"

func read(fd uintptr, p []byte) (int, error) { return syscall.Read(int(fd), p) }

func peek(fd uintptr) error {
	var one [1]byte
	_, _, err := syscall.Recvfrom(int(fd), one[:], syscall.MSG_PEEK)
	return err
}

// write sends what it can of parts, the first of which is not empty.
func write(fd uintptr, parts [][]byte) (int, error) { return syscall.Write(int(fd), parts[0]) }
