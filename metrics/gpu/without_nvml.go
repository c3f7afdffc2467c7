//go:build !cgo || !linux

package gpu

import "errors"

// BuiltIn says whether this binary can call NVML.
const BuiltIn = false

// Local always fails in this build.
func Local() Reader { return withoutNVML{} }

type withoutNVML struct{}

func (withoutNVML) Devices() ([]Device, error) {
	return nil, errors.New("NVML is not built in: it needs Linux and CGO_ENABLED=1")
}
