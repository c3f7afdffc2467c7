package launch

import (
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"

	kit "github.com/warmgate/warmgate/internal/testkit"
	"github.com/warmgate/warmgate/probes/internal/ledger"
)

// probe starts another process that launches one engine, with a child, on h's ledger and first GPU.
func (h host) probe() (engine trace, kill func()) {
	words := fakeProgram("probe")
	cmd := exec.Command(words[0], words[1:]...)
	cmd.Dir, cmd.Env = h.Dir, append(cmd.Environ(), "TMPDIR="+h.Dir)
	kit.Must(h.t, cmd.Start())
	kill = func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	}
	h.t.Cleanup(kill)
	kit.Eventually(h.t, "the probe has its fleet", func() bool { return exists(h.path("started")) })
	engine = h.awaitTraces(1)[0]
	h.t.Cleanup(func() { end(h.t, engine.Self, engine.Child) })
	return engine, kill
}

func end(t *testing.T, processes ...Process) {
	for _, p := range processes {
		if runs(p) {
			kit.Must(t, syscall.Kill(p.PID, syscall.SIGKILL))
		}
	}
}

func (h host) rewrite(change func(*record)) {
	c := reservation{ledger: h.Ledger, holding: h.holdings()[0]}
	var err error
	c.record, err = decode(c.holding)
	kit.Must(h.t, err)
	change(&c.record)
	kit.Must(h.t, c.save())
}

func TestOrphans(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		leaderDies, spared, noStopLine, kept bool
		change                               func(*record)
	}{
		"as they were left":      {},
		"without their leader":   {leaderDies: true},
		"forked, not recorded":   {change: func(r *record) { r.Workers[0].Leader = Process{} }},
		"the id has been reused": {spared: true, change: func(r *record) { r.Workers[0].Leader.Start-- }},
		"reused by a leader that has gone too": {leaderDies: true, spared: true, change: func(r *record) {
			r.Workers[0].Leader.Start--
			r.ID = "warmgate-another"
		}},
		"of another boot": {spared: true, noStopLine: true, change: func(r *record) { r.Owner.Boot, r.Workers[0].Leader.Boot = "old", "old" }},
		"of another host": {spared: true, noStopLine: true, kept: true, change: func(r *record) { r.Owner.Host += "2" }},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			h := newHost(t, Options{})
			engine, kill := h.probe()
			kill()
			if c.leaderDies {
				end(t, engine.Self)
				kit.Eventually(t, "the leader ends", func() bool { return !runs(engine.Self) })
			}
			if c.change != nil {
				h.rewrite(c.change)
			}
			kit.Must(t, stopOrphans(h.Ledger, h.Grace, h.Say))
			kit.Equal(t, "the leader runs", runs(engine.Self), c.spared && !c.leaderDies)
			kit.Equal(t, "its child runs", runs(engine.Child), c.spared)
			kit.Equal(t, "the record is kept", len(h.holdings()) == 1, c.kept)
			notes, _ := filepath.Glob(h.path("warmgate-*-a.stopped"))
			kit.Equal(t, "the stop line ran", len(notes) == 1, !c.noStopLine)
		})
	}
}

// Where nothing reaps orphans, their leader stays a zombie. Here it is gone for certain.
func TestAGroupWithoutALeaderIsKnownByItsMark(t *testing.T) {
	t.Parallel()
	h := newHost(t, Options{})
	const unique = "warmgate-x-a"
	cmd, err := command(fakeProgram("serve"), h.Dir, append(markVariables(unique), "CHILD=inside", "EXIT=0", "GORACE=atexit_sleep_ms=0"))
	kit.Must(t, err)
	kit.Must(t, cmd.Run())
	engine := h.awaitTraces(1)[0]
	defer end(t, engine.Child)
	for _, mark := range []string{"warmgate-y-a", "warmgate-x-", unique} {
		kit.Must(t, (&group{leader: engine.Self, unique: mark}).stop(h.Grace))
		kit.Equal(t, "it runs after a stop of "+mark, runs(engine.Child), mark != unique)
	}
}

func TestALiveProbesGPUsAreAwaitedUntilItDies(t *testing.T) {
	t.Parallel()
	h := newHost(t, Options{GPUs: newGPUs(1)})
	engine, kill := h.probe()
	kit.Must(t, StopOrphans(h.Ledger, t.Logf))
	done := h.begin(t.Context(), deployment(1, nil))
	kit.Eventually(t, "the launch waits", func() bool { return h.said.String() != "" })
	kit.Equal(t, "a live probe's engine runs", runs(engine.Self), true)
	kill()
	h.stop(h.await(done))
	contains(t, h.said.String(), "waiting for GPUs", "left behind")
	h.checkClean()
}

func TestUnreadableRecordsAreLeftAlone(t *testing.T) {
	t.Parallel()
	for record, want := range map[string]string{`{"version":2}`: "newer", `{"version":1,"id":".."}`: "damaged", `[`: "damaged"} {
		h := newHost(t, Options{})
		_, err := h.Ledger.Hold(holdingKind, func([]ledger.Holding) (string, error) { return record, nil })
		kit.Must(t, err)
		contains(t, StopOrphans(h.Ledger, t.Logf).Error(), want)
		kit.Equal(t, "holdings", len(h.holdings()), 1)
	}
}

func TestAlive(t *testing.T) {
	me, err := Self()
	kit.Must(t, err)
	for p, want := range map[Process][2]bool{
		me:                                       {true, true},
		{me.Host, me.Boot, me.PID, me.Start + 1}: {false, true},
		{me.Host, me.Boot, 1 << 30, me.Start}:    {false, true},
		{me.Host, "old", me.PID, me.Start}:       {false, true},
		{"elsewhere", me.Boot, me.PID, me.Start}: {false, false},
	} {
		alive, known := p.Alive()
		kit.Equal(t, "alive and known", [2]bool{alive, known}, want)
	}
}
