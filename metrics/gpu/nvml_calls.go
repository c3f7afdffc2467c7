//go:build cgo && linux

package gpu

/*
#cgo LDFLAGS: -ldl
#include <dlfcn.h>
#include <stdlib.h>

// Go cannot call a C function through a pointer, so each signature that NVML has gets a function here.
// 13 is NVML_ERROR_FUNCTION_NOT_FOUND.
#define CALL(f, signature, ...) ((f) ? ((int (*) signature)(f))(__VA_ARGS__) : 13)

static int call(void *f) { return CALL(f, (void)); }
static int call_count(void *f, unsigned *count) { return CALL(f, (unsigned *), count); }
static int call_handle(void *f, unsigned index, void **gpu) { return CALL(f, (unsigned, void **), index, gpu); }
static int call_value(void *f, void *gpu, void *value) { return CALL(f, (void *, void *), gpu, value); }
static int call_sensor(void *f, void *gpu, int which, unsigned *value) { return CALL(f, (void *, int, unsigned *), gpu, which, value); }
static int call_text(void *f, void *gpu, char *text, unsigned size) { return CALL(f, (void *, char *, unsigned), gpu, text, size); }
static int call_list(void *f, void *gpu, unsigned *count, void *list) { return CALL(f, (void *, unsigned *, void *), gpu, count, list); }
static const char *call_describe(void *f, int status) { return f ? ((const char *(*)(int))f)(status) : "error"; }
*/
import "C"

import (
	"fmt"
	"unsafe"
)

// library is NVML, whose functions are looked up by name. NVIDIA's Go binding links against them instead, so a program
// with it does not start where symbols are bound at once (LD_BIND_NOW, -z now), and ends at a call that the driver lacks.
type library struct{ handle unsafe.Pointer }

// openLibrary reports false if the file cannot be loaded.
func openLibrary(file string) (library, bool) {
	name := C.CString(file)
	defer C.free(unsafe.Pointer(name))
	handle := C.dlopen(name, C.RTLD_LAZY)
	return library{handle}, handle != nil
}

// function returns nil if the driver is too old to have it.
func (l library) function(name string) unsafe.Pointer {
	symbol := C.CString(name)
	defer C.free(unsafe.Pointer(symbol))
	return C.dlsym(l.handle, symbol)
}

func (l library) check(status C.int) error {
	if status == 0 {
		return nil
	}
	return fmt.Errorf("%s (%d)", C.GoString(C.call_describe(l.function("nvmlErrorString"), status)), status)
}

func (l library) start() error { return l.check(C.call(l.function("nvmlInit_v2"))) }

func (l library) count() (int, error) {
	var count C.uint
	status := C.call_count(l.function("nvmlDeviceGetCount_v2"), &count)
	return int(count), l.check(status)
}

// handle is one GPU in a library.
type handle struct {
	library library
	gpu     unsafe.Pointer
}

func (l library) open(index int) (handle, error) {
	var gpu unsafe.Pointer
	status := C.call_handle(l.function("nvmlDeviceGetHandleByIndex_v2"), C.uint(index), &gpu) //nolint:gocritic // It objects to the pointer check that cgo generates.
	return handle{l, gpu}, l.check(status)
}

// fill calls a function that writes one number or struct, which T must match in layout. It reports whether it worked.
func fill[T any](h handle, function string, value *T) bool {
	return C.call_value(h.library.function(function), h.gpu, unsafe.Pointer(value)) == 0
}

// sensor calls a function that reads one of several clocks or thermometers. It returns nil if that fails.
func (h handle) sensor(function string, which int) *float64 {
	var value C.uint
	if C.call_sensor(h.library.function(function), h.gpu, C.int(which), &value) != 0 {
		return nil
	}
	return new(float64(value))
}

func (h handle) text(function string) (string, error) {
	var text [96]C.char // NVML's size for both names and UUIDs
	status := C.call_text(h.library.function(function), h.gpu, &text[0], C.uint(len(text)))
	return C.GoString(&text[0]), h.library.check(status)
}

// processes returns nil if NVML does not list them.
func (h handle) processes() (ids []int) {
	// This is nvmlProcessInfo_v2_t. Each process holds hundreds of MiB of the GPU, so the list never fills.
	list := make([]struct {
		id uint32
		_  [2]uint64
	}, 1024)
	count := C.uint(len(list))
	if C.call_list(h.library.function("nvmlDeviceGetComputeRunningProcesses_v3"), h.gpu, &count, unsafe.Pointer(&list[0])) != 0 {
		return nil
	}
	for _, process := range list[:count] {
		ids = append(ids, int(process.id))
	}
	return ids
}
