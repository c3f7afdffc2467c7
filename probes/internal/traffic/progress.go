package traffic

import (
	"context"
	"sync"
	"time"
)

// reportProgress goes on until the function that it returns is called.
func (r *run) reportProgress() (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var reporting sync.WaitGroup
	if r.Progress != nil {
		reporting.Go(func() {
			for sleepUntil(time.Now().Add(time.Second), ctx.Done()) {
				done := r.tally.finished()
				r.Progress(done, r.requests, r.left(done, time.Since(r.began)))
			}
		})
	}
	return func() {
		cancel()
		reporting.Wait()
	}
}

// left goes by the schedule while there is one, and otherwise by the speed so far.
func (e extent) left(done int, elapsed time.Duration) time.Duration {
	switch {
	case elapsed < e.span:
		return e.span - elapsed
	case done > 0 && done < e.requests:
		return inSeconds(min(elapsed.Seconds()*float64(e.requests-done)/float64(done), maxSpan.Seconds()))
	default:
		return 0
	}
}
