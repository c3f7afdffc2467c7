package probes_test

import (
	"errors"
	"path/filepath"
	"testing"

	"github.com/warmgate/warmgate/internal/sim"
	kit "github.com/warmgate/warmgate/internal/testkit"
	"github.com/warmgate/warmgate/probes"
	"github.com/warmgate/warmgate/probes/maxcontext"
)

func TestNewSetupIsEnoughToRunAProbeThroughTheRouter(t *testing.T) {
	dir := t.TempDir()
	setup, err := probes.NewSetup(dir, kit.Sim(t, sim.Config{MaxModelLen: 1024, PrefillRate: 1e6}).URL())
	kit.Must(t, err)
	setup.Ledger = filepath.Join(dir, "ledger.db")
	found, err := maxcontext.Run(t.Context(), setup, maxcontext.Options{Disruptive: true})
	kit.Must(t, err)
	kit.Equal(t, "status", found.Rows[0].Status, "success")
}

func TestNewSetupRefusesABadBackend(t *testing.T) {
	_, err := probes.NewSetup(t.TempDir(), "http://127.0.0.1:1,no-value")
	_, bad := errors.AsType[probes.InputError](err)
	kit.Equal(t, "an input error", bad, true)
}
