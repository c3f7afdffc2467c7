// Package gputest completes NVML's mock for all that package gpu asks of it. It is empty without cgo on Linux.
package gputest
