package load

import (
	"context"
	"testing"
	"time"
)

// direct connects a client to a backend. The context ends if either finds a fault.
func direct(t *testing.T, tokenInterval time.Duration) (context.Context, *Client, *Backend) {
	t.Helper()
	ctx, fail := context.WithCancelCause(t.Context())
	backend, err := StartBackend(ctx, Plain, tokenInterval, fail)
	if err != nil {
		t.Fatal(err)
	}
	return ctx, NewClient(backend.Addr(), fail), backend
}

func TestRepeatedRequestsPassTheirCheck(t *testing.T) {
	ctx, client, _ := direct(t, 0)
	client.Repeat(ctx, ChatRequest(64<<10, false), ChatReply, 2)
	for client.Received() < 10 && ctx.Err() == nil {
		time.Sleep(time.Millisecond)
	}
	client.Finish()
	if err := context.Cause(ctx); err != nil {
		t.Error(err)
	}
}

func TestOpenStreamsWaitsForEveryFirstToken(t *testing.T) {
	const streams = maxOpening + 10
	ctx, client, backend := direct(t, 24*time.Hour)
	if err := client.OpenStreams(ctx, ChatRequest(1<<10, true), streams); err != nil {
		t.Fatal(err)
	}
	if got := client.Received(); got < streams {
		t.Errorf("%d tokens from %d open streams", got, streams)
	}
	backend.EndStreams()
	client.Finish()
	if err := context.Cause(ctx); err != nil {
		t.Error(err)
	}
}

func TestAWrongReplyFailsTheRun(t *testing.T) {
	ctx, client, _ := direct(t, 0)
	expectFault(t, client.OpenStreams(ctx, ChatRequest(1<<10, true), 2), "no stream")
}
