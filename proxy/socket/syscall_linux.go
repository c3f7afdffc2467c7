package socket

import (
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// These sockets never block, so the calls here are raw: they skip the scheduler's hand-off, which would wake other
// threads for every chunk. They are socket calls rather than read and write, which skips the kernel's file layer.

func read(fd uintptr, p []byte) (int, error) { return receive(fd, p, 0) }

func peek(fd uintptr) error {
	var one [1]byte
	_, err := receive(fd, one[:], syscall.MSG_PEEK)
	return err
}

func receive(fd uintptr, p []byte, flags uintptr) (int, error) {
	n, _, errno := syscall.RawSyscall6(syscall.SYS_RECVFROM, fd, uintptr(unsafe.Pointer(&p[0])), uintptr(len(p)), flags, 0, 0)
	return result(n, errno)
}

// write sends what it can of parts, the first of which is not empty.
func write(fd uintptr, parts [][]byte) (int, error) {
	if len(parts) == 1 {
		p := parts[0]
		n, _, errno := syscall.RawSyscall6(syscall.SYS_SENDTO, fd, uintptr(unsafe.Pointer(&p[0])), uintptr(len(p)), syscall.MSG_NOSIGNAL, 0, 0)
		return result(n, errno)
	}
	var vectors [16]unix.Iovec
	count := min(len(parts), len(vectors))
	for i, p := range parts[:count] {
		vectors[i].Base = unsafe.SliceData(p)
		vectors[i].SetLen(len(p))
	}
	message := unix.Msghdr{Iov: &vectors[0]}
	message.SetIovlen(count)
	n, _, errno := syscall.RawSyscall(syscall.SYS_SENDMSG, fd, uintptr(unsafe.Pointer(&message)), syscall.MSG_NOSIGNAL)
	return result(n, errno)
}

func result(n uintptr, errno syscall.Errno) (int, error) {
	if errno != 0 {
		return 0, errno
	}
	return int(n), nil
}
