package testkit

import (
	"bytes"
	"fmt"
	"sync"
	"testing"
	"time"
)

// patience only ends a test that would otherwise hang.
const patience = time.Minute

// Eventually waits for a condition.
func Eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	giveUp := time.After(patience)
	for poll := time.Tick(2 * time.Millisecond); !holds(); {
		select {
		case <-poll:
		case <-giveUp:
			t.Fatalf("never true: %s", what)
		}
	}
}

// Must fails the test on an error.
func Must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Equal reports a difference and lets the test go on.
func Equal[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %.600s, want %.600s", what, fmt.Sprint(got), fmt.Sprint(want))
	}
}

// Buffer is a log that can be read while it is written.
type Buffer struct {
	mu     sync.Mutex
	buffer bytes.Buffer
	flush  func() // waits for lines that are on their way; may be nil
}

func (b *Buffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buffer.Write(p)
}

func (b *Buffer) String() string {
	if b.flush != nil {
		b.flush()
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buffer.String()
}
