package attest_test

import (
	"cmp"
	"math/rand/v2"
	"regexp"
	"testing"

	"github.com/warmgate/warmgate/internal/sim"
	kit "github.com/warmgate/warmgate/internal/testkit"
)

func longChat(seed uint64) string {
	return newChat(seed, words(rand.New(rand.NewPCG(seed, 1)), 200)).add("user", "Hi").body()
}

// startWithLowerTier returns a replica that has stayed exact while nearly all its hits came from a silent lower tier.
func startWithLowerTier(t *testing.T, engine string) *exactFleet {
	t.Helper()
	const chats, rounds = 12, 8
	f := startExact(t, 1, sim.Config{Engine: engine, Blocks: 200, LowerTier: 1000, SilentTier: true})
	unforeseen := 0
	for i := range uint64(chats * rounds) {
		got, _ := f.send(kit.ChatPath, longChat(i%chats))
		kit.Equal(t, "route", got.route, "exact")
		if got.predicted == 0 && got.reported >= 200 {
			unforeseen++
		}
	}
	if unforeseen < chats*(rounds-2) {
		t.Errorf("only %d hits came from the lower tier", unforeseen)
	}
	kit.Equal(t, "drifts", f.cache("a").Drifts, 0)
	return f
}

func TestHitsFromASilentLowerTierAreNoDrift(t *testing.T) {
	for _, engine := range []string{"vllm", "sglang"} {
		startWithLowerTier(t, engine)
	}
}

func TestDriftIsCaughtBesideAnAnnouncedTier(t *testing.T) {
	f := startExact(t, 1, sim.Config{Blocks: 200, LowerTier: 1000})
	f.engines[0].SetFaults(sim.Faults{ForgetCache: true})
	kit.Eventually(t, "it drifts", func() bool {
		f.send(kit.ChatPath, longChat(99))
		return f.cache("a").Drifts > 0
	})
}

func TestATierThatDoesNotDeliverLosesItsCreditAndCausesNoDrift(t *testing.T) {
	const chats = 12
	f := startExact(t, 1, sim.Config{Blocks: 200, LowerTier: 1000})
	for i := range uint64(6 * chats) {
		if i == chats {
			f.engines[0].SetFaults(sim.Faults{ForgetCache: true})
		}
		f.settle()
		f.send(kit.ChatPath, longChat(i%chats)) // It has left the GPU by its next turn.
	}
	if report := f.cache("a"); report.Drifts > 0 || report.Predictions.TooHigh < 4*chats || report.LowerTiers[0].Price != 1 {
		t.Errorf("want misses, no credit and no drift, have %+v", report)
	}
}

func TestDriftIsCaughtBesideALowerTier(t *testing.T) {
	for name, faults := range map[string]sim.Faults{"events stop": {MuteEvents: true}, "hits stop": {ForgetCache: true}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := startWithLowerTier(t, "vllm")
			f.engines[0].SetFaults(faults)
			kit.Eventually(t, "it drifts", func() bool {
				f.send(kit.ChatPath, longChat(99))
				return f.cache("a").Drifts > 0
			})
			kit.Equal(t, "logged", regexp.MustCompile("step=drift.*cache hits").MatchString(f.Log.String()), true)
		})
	}
}

func TestHitsFromALowerTierArePredicted(t *testing.T) {
	for name, engine := range map[string]sim.Config{
		"vllm":                  {Engine: "vllm"},
		"vllm in chunks":        {Engine: "vllm", TierChunk: 3, EventForm: "array"},
		"sglang":                {Engine: "sglang"},
		"sglang in small pages": {Engine: "sglang", BlockSize: 4, EventForm: "array"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			const chats, requests = 16, 100
			engine.Blocks = 3200 / cmp.Or(engine.BlockSize, 16)
			engine.LowerTier = 3 * engine.Blocks
			f := startExact(t, 1, engine)
			random := rand.New(rand.NewPCG(1, 1))
			var equal, loads, misses int
			for i := range requests {
				f.settle()
				got, _ := f.send(kit.ChatPath, longChat(random.Uint64N(chats)))
				explained, _ := f.Explain(got.id)
				switch {
				case got.predicted != got.reported:
					continue
				case explained.Candidates[0].LowerTier > 0:
					loads++
				case got.reported < 100 && i > requests/2:
					misses++
				}
				equal++
			}
			// The wait is for the GPU's events, which a few of the tier's may follow.
			if equal < requests*95/100 || loads < requests/4 || misses == 0 {
				t.Errorf("%d predictions were right, of which %d were loads, and %d late misses", equal, loads, misses)
			}
			report := f.cache("a")
			if tiers := report.LowerTiers; report.Drifts > 0 || len(tiers) != 1 || tiers[0].Name != "host" || tiers[0].Tokens < 9000 || tiers[0].Tokens > 9600 {
				t.Errorf("want a full host tier and no drift, have %+v", report)
			}
		})
	}
}
