package metrics

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/warmgate/warmgate/metrics/gpu"
)

// gpuSource shields scrapes from NVML, whose calls can hang for good and cannot be cancelled.
// Scrapes share the read under way, so a hung driver holds one thread, and delays only the first of them.
type gpuSource struct {
	reader   gpu.Reader
	log      *slog.Logger
	patience time.Duration

	mu      sync.Mutex
	pending *gpuRead
	problem string // the last one logged
}

type gpuRead struct {
	over     <-chan struct{} // closed once it is answered or overdue
	devices  []gpu.Device
	answered bool
}

func (s *gpuSource) devices() (_ []gpu.Device, answered bool) {
	read := s.begin()
	<-read.over
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.pending == read {
		s.report(fmt.Errorf("NVML has not answered in %v", s.patience))
	}
	return read.devices, read.answered
}

// begin returns the read under way, starting one if there is none.
func (s *gpuSource) begin() *gpuRead {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.pending == nil {
		ctx, cancel := context.WithTimeout(context.Background(), s.patience)
		s.pending = &gpuRead{over: ctx.Done()}
		go func() {
			defer cancel()
			devices, err := s.reader.Devices()
			s.finish(devices, err, ctx.Err() == nil)
		}()
	}
	return s.pending
}

func (s *gpuSource) finish(devices []gpu.Device, err error, inTime bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.pending.devices, s.pending.answered = devices, err == nil
	s.pending = nil
	if err == nil && len(devices) == 0 {
		err = errors.New("NVML sees no GPUs")
	}
	if err != nil || inTime { // A driver that is always late has not recovered.
		s.report(err)
	}
}

// report logs changes only.
func (s *gpuSource) report(err error) {
	switch {
	case err == nil && s.problem != "":
		s.problem = ""
		s.log.Info("GPU metrics are back")
	case err != nil && err.Error() != s.problem:
		s.problem = err.Error()
		s.log.Warn("no GPU metrics", "reason", err)
	}
}
