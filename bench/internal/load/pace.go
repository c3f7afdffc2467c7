package load

import (
	"bufio"
	"context"
	"fmt"
	"math/rand/v2"
	"net"
	"time"

	"github.com/valyala/fasthttp"

	"github.com/warmgate/warmgate/bench/internal/host"
)

// Pace sends body over n connections, as Poisson arrivals at rate a second, until Finish. Every
// reply must be want. A request is timed from when it was due, so a stall counts against all
// that it holds up.
func (c *Client) Pace(ctx context.Context, body []byte, want string, rate float64, n int) {
	request := c.post(body)
	arrivals := make(chan time.Time)
	for range n {
		c.connect(ctx, func(conn net.Conn, replies *bufio.Reader) error {
			var reply fasthttp.Response
			for due := range arrivals {
				if _, err := conn.Write(request); err != nil {
					return err
				}
				if err := checkReply(replies, &reply, want); err != nil {
					return err
				}
				c.timings.record(due)
				c.received.Add(1)
			}
			return nil
		})
	}
	c.conns.Go(func() {
		defer close(arrivals)
		if err := c.schedule(ctx, rate, arrivals); err != nil {
			c.fail(fmt.Errorf("client: %w", err))
		}
	})
}

func (c *Client) schedule(ctx context.Context, rate float64, arrivals chan<- time.Time) error {
	alarm, err := host.NewAlarm()
	if err != nil {
		return err
	}
	defer func() { _ = alarm.Close() }()
	random := rand.New(rand.NewPCG(1, 1)) // every proxy gets the same arrivals
	// What is overdue at Finish is still sent, or the slowest requests would go uncounted.
	for due := time.Now(); !c.finishedBefore(due); {
		if err := alarm.Sleep(time.Until(due)); err != nil {
			return err
		}
		select {
		case arrivals <- due:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
		due = due.Add(time.Duration(random.ExpFloat64() / rate * float64(time.Second)))
	}
	return nil
}

func (c *Client) finishedBefore(t time.Time) bool {
	finished := c.finished.Load()
	return finished != nil && finished.Before(t)
}
