package load

import (
	"bufio"
	"context"
	"io"
	"net"
	"testing"
	"time"

	"github.com/valyala/fasthttp"
)

// A client that timed requests from their sending would see one slow request here.
func TestAStallCountsAgainstEveryRequestThatItHoldsUp(t *testing.T) {
	const stall, rate = 200 * time.Millisecond, 1000
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	ctx, fail := context.WithCancelCause(t.Context())
	client, began := NewClient(listener.Addr().String(), fail), time.Now()
	client.Pace(ctx, ChatRequest(1<<10, false), ChatReply, rate, 1)
	conn, err := listener.Accept()
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()

	time.Sleep(stall)
	go func() {
		for requests := bufio.NewReader(conn); new(fasthttp.Request).Read(requests) == nil; {
			_, _ = io.WriteString(conn, sized(200, ChatReply))
		}
	}()
	client.Finish()
	if err := context.Cause(ctx); err != nil {
		t.Fatal(err)
	}
	latencies := client.Latencies(began, time.Now())
	if len(latencies) < 10 || latencies.Percentile(50) < stall/20 {
		t.Errorf("latencies = %v, want many that show a stall of %v", latencies, stall)
	}
}

func TestLatencyStatistics(t *testing.T) {
	var l Latencies
	for i := range 200 {
		l = append(l, time.Duration(2*i+2))
	}
	if got, want := [3]time.Duration{l.Percentile(50), l.Percentile(99), l.Mean()}, [3]time.Duration{200, 396, 201}; got != want {
		t.Errorf("p50, p99 and mean = %d, want %d", got, want)
	}
}
