package load

import (
	"io"
	"math"
	"time"
)

// tokenStream is a response body that gives one event a Read, which fasthttp sends as one chunk. The first token comes
// at once, and each later one at the stream's next tick.
type tokenStream struct {
	interval time.Duration
	origin   time.Time // a past tick, from which the others follow
	ending   <-chan struct{}

	timer  *time.Timer
	tokens int
	unread string
	ended  bool
}

func (s *tokenStream) Read(p []byte) (int, error) {
	if s.unread == "" {
		switch {
		case s.ended:
			return 0, io.EOF
		case s.tokens == 0 || s.awaitTick():
			s.unread = tokenEvent(s.tokens)
			s.tokens++
		default:
			s.unread = usageEvent(s.tokens) + doneEvent
			s.ended = true
		}
	}
	n := copy(p, s.unread)
	s.unread = s.unread[n:]
	return n, nil
}

// awaitTick reports false if the stream is to end first. Missed ticks are skipped: a burst to catch up would reach the
// proxy in one read, and make its chunks look cheap.
func (s *tokenStream) awaitTick() bool {
	wait := s.interval - time.Since(s.origin)%s.interval
	if s.timer == nil {
		s.timer = time.NewTimer(wait)
	} else {
		s.timer.Reset(wait)
	}
	select {
	case <-s.timer.C:
		return true
	case <-s.ending:
		return false
	}
}

// stagger is the offset of the nth stream's ticks. Steps of the golden ratio spread any number of streams evenly over
// the interval.
func stagger(n int64, interval time.Duration) time.Duration {
	_, fraction := math.Modf(float64(n) * math.Phi)
	return time.Duration(fraction * float64(interval))
}
