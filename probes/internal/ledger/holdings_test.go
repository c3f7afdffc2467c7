package ledger

import (
	"errors"
	"io"
	"testing"

	kit "github.com/warmgate/warmgate/internal/testkit"
)

func record(text string) func([]Holding) (string, error) {
	return func([]Holding) (string, error) { return text, nil }
}

func TestHoldSeesItsKindAndMayRefuse(t *testing.T) {
	l := opened(t, newPath(t))
	gives[int64](t, 1)(l.Hold("launch", record("a")))
	gives[int64](t, 2)(l.Hold("service", record("b")))
	gives[int64](t, 3)(l.Hold("launch", record("c")))
	want := []Holding{{1, "a"}, {3, "c"}}
	_, err := l.Hold("launch", func(held []Holding) (string, error) {
		gives(t, want)(held, nil)
		return "refused", io.EOF
	})
	if !errors.Is(err, io.EOF) || err.Error() != io.EOF.Error() {
		t.Errorf("the refusal became %v", err)
	}
	gives(t, want)(l.Holdings("launch"))
}

func TestAStaleViewCannotAmendOrReleaseANewerHolding(t *testing.T) {
	l := opened(t, newPath(t))
	gives[int64](t, 1)(l.Hold("launch", record("a")))
	gives(t, true)(l.Amend(Holding{1, "a"}, "b"))
	gives(t, false)(l.Amend(Holding{1, "a"}, "c"))
	gives(t, []Holding{{1, "b"}})(l.Holdings("launch"))

	kit.Must(t, l.Release(1))
	gives[int64](t, 2)(l.Hold("launch", record("b")))
	gives(t, false)(l.Amend(Holding{1, "b"}, "c"))
	kit.Must(t, l.Release(1))
	gives(t, []Holding{{2, "b"}})(l.Holdings("launch"))
}
