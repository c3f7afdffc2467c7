package kvcache

const (
	// computeMemory is about how many requests a fit rests on, and minComputeSamples the fewest.
	computeMemory, minComputeSamples = 256, 4
	// An answer of noisyOutput tokens doubles the error of a time, since the pace of decoding follows the batch.
	noisyOutput = 64
)

// computeTime fits the time of a request that loads nothing as a fixed delay and a time for each token of prompt and
// of output. Without the fixed delay, short prompts would make prefill look slow, and so loading cheap.
// It minimizes the squares of relative errors, so that a request that was held up counts for little.
type computeTime struct {
	// These are in seconds. Until they are known, perPrompt is 0.
	fixed, perPrompt, perOutput float64

	samples int
	// These are weighted sums of the prompt tokens p, the output tokens o, the seconds s, and their products.
	weight, p, o, s, pp, po, oo, ps, os float64
}

// of returns the seconds that the fit gives a request.
func (c *computeTime) of(prompt, output int) float64 {
	return max(c.fixed+c.perPrompt*float64(prompt)+c.perOutput*float64(output), 0)
}

func (c *computeTime) add(prompt, output int, seconds float64) {
	p, o := float64(prompt), float64(output)
	noise := 1 + o/noisyOutput
	// A time that is far too short must not outweigh all others.
	scale := noise * max(seconds, c.of(prompt, output)/2)
	add := func(sum *float64, value float64) { *sum += value/(scale*scale) - *sum/(computeMemory*noise*noise) }
	add(&c.weight, 1)
	add(&c.p, p)
	add(&c.o, o)
	add(&c.s, seconds)
	add(&c.pp, p*p)
	add(&c.po, p*o)
	add(&c.oo, o*o)
	add(&c.ps, p*seconds)
	add(&c.os, o*seconds)
	c.samples = min(c.samples+1, computeMemory)
	if c.samples >= minComputeSamples {
		c.fit()
	}
}

func (c *computeTime) fit() {
	// Two slight assumptions decide what requests of one size leave open: that nothing takes no time, and that output is free.
	slight := c.weight / float64(c.samples) / 10
	n := c.weight + slight
	pp, po, oo := c.pp-c.p*c.p/n, c.po-c.p*c.o/n, c.oo-c.o*c.o/n+slight
	ps, os := c.ps-c.p*c.s/n, c.os-c.o*c.s/n
	if perPrompt := (ps*oo - os*po) / (pp*oo - po*po); perPrompt > 0 {
		c.perPrompt = perPrompt
		c.perOutput = (os - perPrompt*po) / oo
		c.fixed = (c.s - perPrompt*c.p - c.perOutput*c.o) / n
	}
}
