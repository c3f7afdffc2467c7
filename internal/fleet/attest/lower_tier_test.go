package attest_test

import (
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
	f := startExact(t, 1, sim.Config{Engine: engine, Blocks: 200, LowerTier: 1000})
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
