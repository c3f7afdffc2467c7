package pause

import (
	"context"
	"testing"
	"time"
)

func TestBackoffDoublesUpToItsMaximumAndStartsAgainOnReset(t *testing.T) {
	b := Backoff{Min: time.Second, Max: 5 * time.Second}
	for range 2 {
		for _, want := range []time.Duration{time.Second, 2 * time.Second, 4 * time.Second, 5 * time.Second, 5 * time.Second} {
			if got := b.Next(); got > want || got < want*3/4 {
				t.Errorf("got %v, want %v less up to a quarter", got, want)
			}
		}
		b.Reset()
	}
}

func TestBackoffDoesNotOutlastItsContext(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	b := Backoff{Min: time.Hour, Max: time.Hour}
	if b.Wait(ctx) {
		t.Error("Wait reported a whole delay")
	}
}
