package plan

import (
	"slices"

	"github.com/warmgate/warmgate/internal/config/setting"
)

// MaxUsers limits a sweep's max-seqs, since each user is a stream that the probe holds open.
const MaxUsers = 4096

// Sweep is the sizes that `probe context` tries. An empty list stands for its default.
type Sweep struct {
	TensorParallel    []int
	MemoryUtilization []float64
	MaxSeqs           []int
}

func (s *Sweep) keys() setting.Keys {
	return setting.Keys{
		"tensor-parallel":    setting.UniqueScalars(&s.TensorParallel, countUpTo(maxTensorParallel)),
		"memory-utilization": setting.UniqueScalars(&s.MemoryUtilization, parseUtilization),
		"max-seqs":           setting.UniqueScalars(&s.MaxSeqs, countUpTo(MaxUsers)),
	}
}

// For fills in the defaults, and narrows the sweep to a profile: its tensor-parallel is the lowest that is tried,
// and its memory-utilization and max-seqs the highest. Utilizations are in descending order, and the other lists ascending.
func (s Sweep) For(p Profile) Sweep {
	s.TensorParallel = slices.DeleteFunc(slices.Sorted(slices.Values(s.TensorParallel)), func(gpus int) bool { return gpus < p.TensorParallel })
	if len(s.TensorParallel) == 0 {
		s.TensorParallel = []int{max(p.TensorParallel, 1)}
	}
	s.MaxSeqs = upTo(p.MaxSeqs, s.MaxSeqs, 1, 4, 8, 16)
	s.MemoryUtilization = upTo(p.MemoryUtilization, s.MemoryUtilization, 0.98, 0.95, 0.90)
	slices.Reverse(s.MemoryUtilization)
	return s
}

// upTo returns the sizes in ascending order, ending with limit unless that is 0.
func upTo[T int | float64](limit T, sizes []T, defaults ...T) []T {
	if len(sizes) == 0 {
		sizes = defaults
	}
	sizes = slices.Sorted(slices.Values(sizes))
	if limit == 0 {
		return sizes
	}
	return append(slices.DeleteFunc(sizes, func(size T) bool { return size >= limit }), limit)
}
