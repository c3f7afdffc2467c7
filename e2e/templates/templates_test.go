//go:build e2e && linux

package templates

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/warmgate/warmgate/inference"
	"github.com/warmgate/warmgate/routing/prompt"
)

// The engines print the date of synctest's clock, which starts at midnight UTC.
func init() { time.Local = time.UTC }

func publishedJobs() []job { return textJobs(published("*"), agentChats()) }

func servedJobs() (jobs []job) {
	for _, m := range served {
		all := agentChats()
		all["long"] = newLongChat(0, !m.noCalls).at(longTurns)
		jobs = append(jobs, job{m, all})
	}
	return jobs
}

func TestServedModelsGiveTheEnginesTokens(t *testing.T) { compareAll(t, servedJobs()) }

func TestPublishedTemplatesGiveTheEnginesText(t *testing.T) { compareAll(t, publishedJobs()) }

func compareAll(t *testing.T, jobs []job) {
	for _, j := range jobs {
		m, err := prompt.Load(j.folder(t))
		check(t, err)
		for _, e := range engines {
			if e.kind == inference.VLLM && j.vocabulary == gptOSS {
				continue // It uses Harmony, and TestOwnRenderersVLLM shows that the router then asks the engine.
			}
			theirs := e.renderings(t, j)
			t.Run(j.name+" on "+string(e.kind), func(t *testing.T) {
				synctest.Test(t, func(t *testing.T) { compare(t, m.Encoders(e.kind)[0], e, j, theirs) })
			})
		}
	}
}

// declined names the chats whose tokens the router says it cannot know. It routes those by prefix.
var declined = map[inference.Engine][]string{
	inference.VLLM:   {"huge number"},
	inference.SGLang: {"huge number", "inner definitions"},
}

func compare(t *testing.T, encoder prompt.Encoder, e engine, j job, renderings map[string]rendering) {
	var equal, refused, unknown int
	for _, name := range slices.Sorted(maps.Keys(j.chats)) {
		theirs := renderings[name]
		ours, err := encoder.Encode(t.Context(), inference.Chat, j.chats[name], nil)
		switch {
		case theirs.Refusal != "" && name != "long":
			refused++
		case errors.Is(err, prompt.ErrUnsupported) && slices.Contains(declined[e.kind], name):
			unknown++
		case err != nil:
			t.Errorf("%s: %v", name, err)
		case !ours.Whole || !slices.Equal(ours.IDs, theirs.IDs):
			t.Errorf("%s: %s", name, difference(j.vocabulary, ours.IDs, theirs.IDs))
		default:
			equal++
		}
	}
	t.Logf("%d equal, %d declined by the router, %d refused by the engine", equal, unknown, refused)
	if equal == 0 {
		t.Error("no chat was compared")
	}
}

func difference(v vocabulary, ours, theirs []uint32) string {
	at := 0
	for at < min(len(ours), len(theirs)) && ours[at] == theirs[at] {
		at++
	}
	if v != bytewise {
		return fmt.Sprintf("the tokens differ from number %d of the engine's %d", at, len(theirs))
	}
	around := func(ids []uint32) string { return textOf(ids[max(0, at-30):min(len(ids), at+50)]) }
	return fmt.Sprintf("got %q, want %q", around(ours), around(theirs))
}
