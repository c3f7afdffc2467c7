package ledger

import (
	"testing"
	"time"

	kit "github.com/warmgate/warmgate/internal/testkit"
	"github.com/warmgate/warmgate/probes/result"
)

func TestOnlyAnInterruptedRoundGoesOn(t *testing.T) {
	l := opened(t, newPath(t))
	gives(t, 1)(l.BeginRound("run", false))
	gives(t, 1)(l.BeginRound("run", false))
	kit.Must(t, l.EndRound("run"))
	gives(t, 2)(l.BeginRound("run", false))
	gives(t, 3)(l.BeginRound("run", true))
	gives(t, 1)(l.BeginRound("other", true))
	kit.Must(t, l.EndRound("other"))
	gives(t, 3)(l.BeginRound("run", false))
	gives(t, 2)(l.BeginRound("other", true))
}

func TestEveryAttemptStaysOnRecordInOrder(t *testing.T) {
	path := newPath(t)
	l := opened(t, path)
	started := time.UnixMilli(1_700_000_000_123).UTC()
	attempts := []Attempt{{Case: "b"}, {Case: "a'; --\x00é"}, {Case: "b", Number: 1}}
	gives(t, 1)(l.BeginRound("run", false))
	for i := range attempts {
		a := &attempts[i]
		a.Run, a.Number, a.Round, a.Digest, a.Started = "run", a.Number+1, 1, "007", started
		kit.Must(t, l.Begin(*a))
	}
	twin := attempts[0]
	twin.Run = "other"
	gives(t, 1)(l.BeginRound("other", false))
	kit.Must(t, l.Begin(twin))

	attempts[0].Ended, attempts[0].Outcome, attempts[0].Seal = started.Add(time.Hour), result.Fail, "seal"
	kit.Must(t, l.End(attempts[0]))
	later := opened(t, path)
	gives(t, attempts)(later.Attempts("run"))
	gives(t, []Attempt{twin})(later.Attempts("other"))
	gives[[]Attempt](t, nil)(later.Attempts("unknown"))
	kit.Equal(t, "names", attempts[0].Name()+" "+attempts[2].Name(), "b b-r2")
}

func TestWhatCannotBeRecordedIsAnError(t *testing.T) {
	path := newPath(t)
	l := opened(t, path)
	a := Attempt{Run: "run", Case: "c", Number: 1, Round: 1}
	failsWith(t, l.Begin(a), path, "FOREIGN KEY")
	failsWith(t, l.EndRound("run"), path, "never begun")
	gives(t, 1)(l.BeginRound("run", false))
	failsWith(t, l.End(a), path, "never begun")
	kit.Must(t, l.Begin(a))
	failsWith(t, l.Begin(a), path, "UNIQUE")
	gives(t, []Attempt{a})(l.Attempts("run"))
}
