package kvcache

import (
	"math"
	"math/rand/v2"
	"testing"
	"time"
)

// serve shows an index the requests of an engine that prefills 10,000 tokens a second after a fixed delay of 50 ms,
// and loads at the given shares of that time. Most prompts are short, and each time is off by up to a quarter.
// The share heldUp of them waits for up to 20 s more.
func serve(x *Index, random *rand.Rand, requests int, prices [tiers]float64, maxOutput int, heldUp float64) {
	for range requests {
		s := Served{Computed: 50 + random.IntN(500), Generated: random.IntN(maxOutput + 1)}
		switch random.IntN(10) {
		case 0:
			s.Computed = 5000 + random.IntN(20_000)
		case 1, 2:
			s.Loaded[Host] = 5000 + random.IntN(20_000)
		case 3:
			s.Loaded = ByTier{Host: random.IntN(5000), Storage: 5000 + random.IntN(20_000)}
		}
		s.Expected = s.Loaded
		tokens := float64(s.Computed) + prices[Host]*float64(s.Loaded[Host]) + prices[Storage]*float64(s.Loaded[Storage])
		seconds := (0.05 + tokens/10_000 + 0.01*float64(s.Generated)) * (0.75 + random.Float64()/2)
		if random.Float64() < heldUp {
			seconds += 20 * random.Float64()
		}
		s.Took = time.Duration(seconds * float64(time.Second))
		x.Observe(s)
	}
}

func TestPricesFollowWhatLoadsTake(t *testing.T) {
	for _, maxOutput := range []int{0, 100} {
		x, random := NewIndex(), rand.New(rand.NewPCG(1, 1))
		if x.Price(Host) != defaultPrice[Host] || x.Price(Storage) != defaultPrice[Storage] {
			t.Error("want the defaults at first")
		}
		for _, c := range []struct{ real, want [tiers]float64 }{
			{[tiers]float64{0.05, 0.4}, [tiers]float64{0.05, 0.4}},
			{[tiers]float64{1, 5}, [tiers]float64{1, 1}},
			{[tiers]float64{0.3, 1}, [tiers]float64{0.3, 1}},
		} {
			serve(x, random, 1000, c.real, maxOutput, 0)
			for tier, want := range c.want {
				if got := x.Price(Tier(tier)); math.Abs(got-want) > 0.07 || want == 1 && got != 1 {
					t.Errorf("with up to %d tokens of output, %v has the price %.3f, want %v", maxOutput, Tier(tier), got, want)
				}
			}
		}
	}
}

func TestRequestsThatAreHeldUpDoNotDecideAPrice(t *testing.T) {
	for seed := range uint64(20) {
		x := NewIndex()
		serve(x, rand.New(rand.NewPCG(seed, 1)), 1000, [tiers]float64{0.1, 1.2}, 0, 0.3)
		if x.Price(Host) > 0.25 || x.Price(Storage) != 1 {
			t.Errorf("seed %d: the prices are %.3f and %.3f", seed, x.Price(Host), x.Price(Storage))
		}
	}
}

func TestRequestsOfOneSizeGiveAPrice(t *testing.T) {
	x := NewIndex()
	for range 100 {
		x.Observe(Served{Computed: 1000, Took: time.Second})
		x.Observe(Served{Expected: ByTier{Host: 1000}, Loaded: ByTier{Host: 1000}, Took: time.Second / 5})
	}
	if got := x.Price(Host); math.Abs(got-0.2) > 0.01 {
		t.Errorf("the price is %v", got)
	}
}

func TestATierThatDoesNotDeliverLosesItsCreditUntilItDoes(t *testing.T) {
	x := NewIndex()
	for range 20 {
		x.Observe(Served{Expected: ByTier{Storage: 1000}})
	}
	if x.Price(Storage) != 1 || x.Price(Host) != defaultPrice[Host] {
		t.Errorf("the prices are %v and %v", x.Price(Host), x.Price(Storage))
	}
	for range 40 {
		x.Observe(Served{Expected: ByTier{Storage: 1000}, Loaded: ByTier{Storage: 1000}})
	}
	if got := x.Price(Storage); got > 0.8 {
		t.Errorf("the price is %v", got)
	}
}
