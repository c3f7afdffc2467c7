package attest

import (
	"strings"
	"testing"
	"time"

	"github.com/warmgate/warmgate/inference"
	"github.com/warmgate/warmgate/routing"
	"github.com/warmgate/warmgate/routing/kvcache"
)

func TestUnforeseenHitsWaitForTheirEvents(t *testing.T) {
	tokens := []uint32{1, 2, 3, 4}
	stored := kvcache.Event{Type: kvcache.Stored, Hashes: []uint64{1}, BlockSize: len(tokens), Tokens: tokens}
	for name, announced := range map[string]bool{"late": true, "never": false} {
		index := kvcache.NewIndex()
		index.Reset(true)
		c := routing.Comparison{
			Index: index, Prompt: 500, Missing: kvcache.Keys(nil, kvcache.Root("", ""), tokens, len(tokens))[0],
			Usage: inference.Usage{Prompt: 500, Cached: 400, HasCached: true},
		}
		var d driftDetector
		start := time.Unix(0, 0)
		const replies = 10 * driftWindow
		for i := range replies {
			if reason, _ := d.add(c, start.Add(time.Duration(i)*eventWait/replies)); reason != "" {
				t.Fatalf("%s: before any event was due: %s", name, reason)
			}
		}
		if announced {
			index.Apply([]kvcache.Event{stored})
		}
		reason, _ := d.add(c, start.Add(eventWait+eventWait/8))
		if drifted := strings.Contains(reason, "400 tokens against our 0"); drifted == announced {
			t.Errorf("%s: got %q", name, reason)
		}
	}
}
