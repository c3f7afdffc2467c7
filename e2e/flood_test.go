//go:build e2e && linux

package e2e

import (
	"testing"
	"time"

	"github.com/warmgate/warmgate/internal/testkit/flood"
)

func TestFloodVLLM(t *testing.T)   { testFlood(t, vllm) }
func TestFloodSGLang(t *testing.T) { testFlood(t, sglang) }

// testFlood has one tenant send five times what an engine of four slots can serve.
func testFlood(t *testing.T, spec engineSpec) {
	buildWarmgate(t)
	engines := startEngines(t, spec)
	shape := flood.Shape{Prompt: 24, Output: 8}
	var seed uint64 // Each run has its own, so that it finds no earlier prompt in the cache.
	send := func(name string, length time.Duration, loads ...flood.Load) (results []flood.Result) {
		seed++
		passed := t.Run(name, func(t *testing.T) {
			flags := []string{"--tenant", "alice,weight=3"}
			if name == "first come" {
				flags = []string{"--queue-size", "0"} // With no queue the router holds nothing back.
			}
			r := startRouter(t, engines, flags...)
			results = flood.Run{URL: r.alice.url, Model: model, WarmUp: 10 * time.Second, Length: length, Seed: seed}.Send(t.Context(), loads...)
			for _, result := range results {
				must(t, result.Err)
				t.Logf("%d answers of %d tokens, p99 TTFT %.1f s of %d", result.Answers, result.Output, result.TTFT(99).Seconds(), len(result.TTFTs))
			}
		})
		if !passed {
			t.FailNow()
		}
		return results
	}
	const length = time.Minute
	capacity := float64(send("capacity", length/3, flood.Load{Key: bobKey, Shape: shape, Open: 16})[0].Answers) / (length / 3).Seconds()
	load := func(key string, share float64) flood.Load {
		return flood.Load{Key: key, Shape: shape, Rate: share * capacity}
	}
	light := load(aliceKey, 0.15)
	full := send("full", length, light, load(bobKey, 1))
	flooded := send("flooded", length, light, load(bobKey, 5))
	firstCome := send("first come", length, light, load(bobKey, 5))
	weighted := send("weighted", length, load(aliceKey, 2.5), load(bobKey, 2.5))

	slowdown := flooded[0].TTFT(99).Seconds() / full[0].TTFT(99).Seconds()
	throughput := float64(flooded[0].Output+flooded[1].Output) / float64(firstCome[0].Output+firstCome[1].Output)
	ratio := weighted[0].Work() / weighted[1].Work()
	t.Logf("%.1f requests a second; light p99 TTFT %.2fx the full engine's; throughput %.2fx; work %.2f to 1", capacity, slowdown, throughput, ratio)
	// The speed of a shared CPU varies too much between runs to hold the first two figures to their targets here.
	if 4*flooded[0].TTFT(99) > firstCome[0].TTFT(99) || flooded[0].Refused > 0 || ratio < 2.7 || ratio > 3.3 {
		t.Error("want the light tenant served four times as soon as by first come, and work shared as 3 to 1")
	}
}
