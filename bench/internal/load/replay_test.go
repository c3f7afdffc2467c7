package load

import (
	"bufio"
	"context"
	"strings"
	"testing"
	"time"

	"github.com/warmgate/warmgate/internal/sim"
	"github.com/warmgate/warmgate/probes/workload"
)

func simulated(t *testing.T) (context.Context, *Client, *sim.Engine) {
	t.Helper()
	engine, err := sim.Start("127.0.0.1:0", sim.Config{Models: []string{Model}, Instant: true})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = engine.Close() })
	ctx, fail := context.WithCancelCause(t.Context())
	return ctx, NewClient(engine.Addr(), fail), engine
}

func TestBothPromptFormsShareTheTracesPrefixes(t *testing.T) {
	trace := []workload.Request{
		{Input: 1100, Output: 3, Blocks: []uint64{1, 2, 3}},
		{Input: 1024, Output: 5, Blocks: []uint64{1, 4}},
	}
	for name, form := range map[string]PromptForm{"text": AsText, "ids": AsTokenIDs} {
		ctx, client, engine := simulated(t)
		for i := range trace {
			client.Replay(ctx, trace[i:i+1], form)
			client.Finish()
		}
		stats, timed := engine.Stats(), len(client.Latencies(time.Time{}, time.Now()))
		if err := context.Cause(ctx); err != nil || timed != 2 || stats.PromptTokens != 2124 || stats.CachedTokens != workload.BlockSize {
			t.Errorf("%s: error %v, %d timed, %+v", name, err, timed, stats)
		}
	}
}

func TestCheckCompletion(t *testing.T) {
	for wire, fault := range map[string]string{
		chunked(tokenEvent(0), usageEvent(1), doneEvent): "",
		chunked(tokenEvent(0), usageEvent(2), doneEvent): "want usage",
		chunked(tokenEvent(0), doneEvent):                "want usage",
		chunked(tokenEvent(0), usageEvent(1)):            "cut",
	} {
		err := checkCompletion(bufio.NewReader(strings.NewReader(wire)), workload.Request{Input: 256, Output: 1}, func() {})
		expectFault(t, err, fault)
	}
}

func TestChatsRepeatAllButTheirLastTurn(t *testing.T) {
	ctx, client, engine := simulated(t)
	client.RunChats(ctx, 8000, 1)
	for client.Received() < 2*chatTurns && ctx.Err() == nil {
		time.Sleep(time.Millisecond)
	}
	client.Finish()
	stats := engine.Stats()
	fresh := (stats.PromptTokens - stats.CachedTokens) / stats.Requests
	if err := context.Cause(ctx); err != nil || fresh < 500 || fresh > 550 {
		t.Errorf("error %v, and %d new tokens a turn, want a little over 500", err, fresh)
	}
}
