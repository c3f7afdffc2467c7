package dispatch

import (
	"errors"
	"time"

	"github.com/warmgate/warmgate/inference"
	"github.com/warmgate/warmgate/internal/openai"
)

// maxKeptBuffer bounds the buffer that an exchange keeps for its next request.
const maxKeptBuffer = 4 << 10

// collector reads a reply that is not passed on as it arrives.
type collector struct {
	observer openai.Observer
	keep     bool
	body     []byte
}

func (c *collector) collect(l *leg, api inference.API, idleLimit time.Duration, keep bool) error {
	c.observer.Reset(api, l.conn.Reply.Events)
	c.keep, c.body = keep, c.body[:0]
	return l.conn.Relay(c, idleLimit)
}

func (c *collector) Receive(p []byte, now time.Time) error {
	c.observer.Observe(p)
	if !c.keep {
		return nil
	}
	return (*bodyCollector)(c).Receive(p, now)
}

// trim lets go of a large body, which a stream would otherwise hold to its end.
func (c *collector) trim() {
	if cap(c.body) > maxKeptBuffer {
		c.body = nil
	}
}

// bodyCollector keeps a reply without observing it.
type bodyCollector collector

func (c *bodyCollector) Receive(p []byte, _ time.Time) error {
	if len(c.body)+len(p) > maxPrefillReply {
		return errors.New("the reply is over 64 MiB")
	}
	c.body = append(c.body, p...)
	return nil
}
