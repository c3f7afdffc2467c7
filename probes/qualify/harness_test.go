package qualify

import (
	"cmp"
	"encoding/json/jsontext"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/warmgate/warmgate/internal/config"
	"github.com/warmgate/warmgate/internal/sim"
	kit "github.com/warmgate/warmgate/internal/testkit"
	"github.com/warmgate/warmgate/probes"
	"github.com/warmgate/warmgate/probes/result"
)

const (
	passConverged = "PASS_BOUNDED_TWO_WORKER_CV_AND_NEW_REQUEST_RECOVERY"
	passSplit     = "PASS_INDEPENDENT_2P1D_TRANSFER_SELECTION_AND_NEW_REQUEST_RECOVERY"
	couldNotTell  = "PARTIAL_COULD_NOT_TELL"

	// shortTimeout is only for runs that would otherwise wait a long time for something that a fault prevents.
	shortTimeout = 1500 * time.Millisecond
)

var (
	engineKinds = []string{"vllm", "sglang", "trtllm"}
	// shortContext limits a stream to 512 slow tokens, for a test in which it runs to its end.
	shortContext = sim.Config{MaxModelLen: 1024, DecodeStep: 8 * time.Millisecond}
	// terse makes a simulator answer in a word. Under the race detector, tokens are most of a run's cost.
	terse = map[string]any{"response_format": jsontext.Value(`{"type":"json_schema","json_schema":{"schema":{"type":"boolean"}}}`)}
)

// harness is a run of the probe that a test is setting up.
type harness struct {
	t       *testing.T
	setup   probes.Setup
	options Options

	engines map[string]*sim.Engine
	// The faults before each hop (router, or a worker's recorder), and between a worker's recorder and its engine.
	beforeRecorder, behindRecorder map[string]fault
	recorders                      map[string]string // addresses
}

// router is the hop from the probe's client.
const router = ""

func newHarness(t *testing.T, routings ...string) *harness {
	h := &harness{
		t: t, options: Options{Routings: routings, members: terse},
		engines: map[string]*sim.Engine{}, beforeRecorder: map[string]fault{}, behindRecorder: map[string]fault{}, recorders: map[string]string{},
	}
	h.setup = probes.Setup{Version: "test", Out: t.TempDir(), Ledger: filepath.Join(t.TempDir(), "ledger.db"), Progress: io.Discard, Config: config.Default()}
	return h
}

// quick is an engine just slow enough for a stream to be broken off.
func quick(cfg sim.Config) sim.Config {
	cfg.PrefillRate, cfg.DecodeStep, cfg.Blocks, cfg.Events = 1e6, cmp.Or(cfg.DecodeStep, time.Millisecond), 2048, true
	return cfg
}

// attach starts a simulator for each name. One that starts with p is a prefill, and with d a decoder.
func (h *harness) attach(cfg sim.Config, names string) *harness {
	for name := range strings.FieldsSeq(names) {
		role := map[byte]config.Role{'p': config.Prefill, 'd': config.Decode}[name[0]]
		cfg.Role = string(role)
		h.engines[name] = kit.Sim(h.t, quick(cfg))
		h.setup.Config.Backends = append(h.setup.Config.Backends, config.Backend{Name: name, Scheme: "http", Host: h.engines[name].Addr(), Weight: 1, Role: role})
	}
	h.setup.Config.Tokenizers, h.setup.TakeEvents = map[string]string{"": h.t.TempDir()}, true
	kit.Must(h.t, sim.WriteTokenizer(h.setup.Config.Tokenizers[""]))
	return h
}

// behindEveryRecorder makes all the engines bad in the same way.
func (h *harness) behindEveryRecorder(f fault) {
	for name := range h.engines {
		h.behindRecorder[name] = f
	}
}

// run qualifies, and checks what is true of every result: it explains itself, and Verify agrees with it.
func (h *harness) run() *result.Qualification {
	h.t.Helper()
	setup, options := h.setup, h.options
	setup.Config.Backends = slices.Clone(setup.Config.Backends)
	for i, backend := range setup.Config.Backends {
		setup.Config.Backends[i].Host = inject(h.t, backend.Host, h.behindRecorder[backend.Name])
	}
	if len(h.beforeRecorder) > 0 {
		options.interpose = func(hop, addr string) string {
			h.recorders[hop] = addr
			return inject(h.t, addr, h.beforeRecorder[hop])
		}
	}
	q, err := Run(h.t.Context(), setup, options)
	kit.Must(h.t, err)
	verified, err := Verify(setup.Out)
	kit.Must(h.t, err)
	kit.Equal(h.t, "verified", statuses(verified), statuses(q))
	for i, row := range q.Rows {
		missed := result.OutcomeOf(row.Status) != result.Pass
		kit.Equal(h.t, row.Label()+" has a reason and a next step", row.Reason != "" && row.NextStep != "", missed)
		kit.Equal(h.t, row.Label()+" is reviewed by the run itself", row.IndependentReview, false)
		kit.Equal(h.t, row.Label()+" is reviewed", verified.Rows[i].IndependentReview, len(row.Gates) > 0)
	}
	return q
}

// expect runs, and wants one row with that status, and those words in its reason.
func (h *harness) expect(status, reason string) result.Cell {
	h.t.Helper()
	q := h.run()
	kit.Equal(h.t, "rows", len(q.Rows), 1)
	expectRow(h.t, q.Rows[0], status, reason)
	return q.Rows[0]
}

func expectRow(t *testing.T, row result.Cell, status, reason string) {
	t.Helper()
	if row.Status != status || !strings.Contains(row.Reason, reason) {
		var gates strings.Builder
		for _, g := range row.Gates {
			fmt.Fprintf(&gates, "\n\t%s: %s: %s", g.Name, g.Verdict, g.Detail)
		}
		t.Errorf("%s: got %s (%s), want %s (%s)%s", row.Label(), row.Status, row.Reason, status, cmp.Or(reason, "any reason"), &gates)
	}
}

func statuses(q *result.Qualification) string {
	var all []string
	for _, row := range q.Rows {
		all = append(all, row.Status)
	}
	return strings.Join(all, " ")
}

func gateOf(row result.Cell, name string) (gate result.Gate) {
	if at := slices.IndexFunc(row.Gates, func(g result.Gate) bool { return g.Name == name }); at >= 0 {
		gate = row.Gates[at]
	}
	return gate
}

func hasLimit(q *result.Qualification, words string) bool {
	return slices.ContainsFunc(q.Limits, func(limit string) bool { return strings.Contains(limit, words) })
}

func inParallel(t *testing.T, name string, test func(*testing.T)) {
	t.Run(name, func(t *testing.T) {
		t.Parallel()
		test(t)
	})
}
