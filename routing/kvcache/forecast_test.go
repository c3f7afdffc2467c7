package kvcache

import (
	"math/rand/v2"
	"testing"
)

func TestForecastOfALargeCacheIsCloseFromItsSample(t *testing.T) {
	const prompts, length = 40, 1000
	random, index := rand.New(rand.NewPCG(1, 2)), NewIndex()
	forecast := NewForecast(index, prompts*length)
	fresh := func() (tokens []uint32, keys []Key) {
		for range length {
			tokens = append(tokens, random.Uint32())
		}
		return tokens, Keys(nil, Root("", ""), tokens, 1)
	}
	var cached [][]Key
	for range prompts {
		tokens, keys := fresh()
		index.Apply([]Event{{Type: Stored, BlockSize: 1, Hashes: keys, Tokens: tokens}})
		forecast.Release(forecast.Add(keys, length))
		cached = append(cached, keys)
	}
	forecast.Release(forecast.Add(cached[0], length)) // The oldest becomes the newest.
	var waiting []*Use
	for range 10 {
		_, keys := fresh()
		waiting = append(waiting, forecast.Add(keys, 0))
	}

	// Prompts 1 to 10 will go. The sample may put the edge three prompts off.
	for i, keys := range cached {
		if got := forecast.Surviving(keys, 0); 1 <= i && i <= 7 && got != 0 || (i == 0 || i > 13) && got != length {
			t.Errorf("%d blocks of prompt %d survive", got, i)
		}
	}
	if len(forecast.samples) > 2*maxSamples {
		t.Errorf("%d blocks are followed", len(forecast.samples))
	}
	for _, use := range waiting {
		forecast.Release(use)
	}
	if got := forecast.Surviving(cached[1], 0); got != length {
		t.Errorf("with nothing waiting, %d blocks survive", got)
	}
	if got := forecast.Surviving(cached[1], 5*length); got != 0 {
		t.Errorf("behind other routers' prompts, %d blocks survive", got)
	}
}
