package attest_test

import (
	"testing"
	"time"

	"github.com/warmgate/warmgate/internal/sim"
	kit "github.com/warmgate/warmgate/internal/testkit"
)

func TestAPauseLeavesEnginesOnlyTheClientsRequests(t *testing.T) {
	f := startExact(t, 1, sim.Config{}, func(f *exactFleet) { f.config.AttestInterval = time.Millisecond })
	engine := f.engines[0]
	resume := f.PauseAttestation()
	defer resume() // Calling it twice is harmless.
	want := engine.Stats().Requests
	for c := newChat(1, "You are brief."); len(c.messages) < 20; want++ {
		turn := f.turn(c)
		kit.Equal(t, "events are still followed", turn.predicted, turn.reported)
		f.settle()
	}
	kit.Equal(t, "requests", engine.Stats().Requests, want)
	resume()
	kit.Eventually(t, "attestation goes on", func() bool { return engine.Stats().Requests > want })
}
