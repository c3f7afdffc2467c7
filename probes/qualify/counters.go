package qualify

import (
	"context"
	"maps"
	"net/http"
	"sync"
	"time"

	"github.com/warmgate/warmgate/internal/engine"
	"github.com/warmgate/warmgate/probes/internal/testbed"
)

// scrapeInterval is long enough not to load a production engine, and longer than a GPU's decode step.
const scrapeInterval = 200 * time.Millisecond

type samples map[string]sample // by worker

func (p *routingRun) scrape(ctx context.Context, w testbed.Worker, moment string) sample {
	ctx, cancel := context.WithTimeout(ctx, defaultTimeout)
	defer cancel()
	r := sample{Moment: moment, Worker: w.Name}
	var err error
	// SGLang answers 503 when the process that renders its metrics is slow, and starts another.
	testbed.Until(ctx, p.timeout(), scrapeInterval, func() bool {
		r.Values, err = p.Control(w.Backend).Counters(ctx, w.Kind)
		return engine.StatusOf(err) != http.StatusServiceUnavailable
	})
	if err != nil {
		r.Error = err.Error()
	}
	return r
}

func (p *routingRun) scrapeAll(ctx context.Context, moment string) samples {
	all := samples{}
	var mu sync.Mutex
	var scraping sync.WaitGroup
	for _, w := range p.workers {
		scraping.Go(func() {
			r := p.scrape(ctx, w, moment)
			mu.Lock()
			defer mu.Unlock()
			all[w.Name] = r
		})
	}
	scraping.Wait()
	return all
}

// readCounters waits until the counters include the requests sent since the earlier samples, because engines count a
// request after they answer it. It records the new samples, unless moment is empty.
func (p *routingRun) readCounters(ctx context.Context, moment string, earlier samples, requests int) (now samples) {
	caughtUp := func() bool {
		transfers, counts := 0.0, false
		for _, w := range p.workers {
			m := engine.MetricsOf(w.Kind)
			if prompts, known := increase(earlier[w.Name], now[w.Name], m.Prompt); known && prompts < p.prompts[w.Name] {
				return false
			}
			if n, known := increase(earlier[w.Name], now[w.Name], m.Transfers); known && countsTransfers(w.Kind, w.Role) {
				transfers += n
				counts = true
			}
		}
		return !counts || transfers >= float64(requests)
	}
	testbed.Until(ctx, p.timeout()/3, scrapeInterval, func() bool {
		now = p.scrapeAll(ctx, moment)
		return earlier == nil || caughtUp()
	})
	clear(p.prompts)
	if moment != "" {
		p.keep(now)
	}
	return now
}

// idleCounters waits briefly for the engines to report no running request, and records the samples. A busy engine
// never does.
func (p *routingRun) idleCounters(ctx context.Context) (now samples) {
	testbed.Until(ctx, p.timeout()/15, scrapeInterval, func() bool {
		now = p.scrapeAll(ctx, beforeCancel)
		for _, w := range p.responders() {
			if now[w.Name].Values[engine.MetricsOf(w.Kind).Running] > 0 {
				return false
			}
		}
		return true
	})
	p.keep(now)
	return now
}

func (p *routingRun) keep(all samples) {
	for _, w := range p.workers {
		p.evidence.Append(record{Routing: p.routing, Sample: new(all[w.Name])})
	}
}

// watchStop records two samples, once they show that w has stopped generating or has reached the limit. They are as
// far apart as the stream's first events took, or a slow engine would look idle between two steps.
func (p *routingRun) watchStop(ctx context.Context, w testbed.Worker, before sample, limit int, took time.Duration) {
	m := engine.MetricsOf(w.Kind)
	if m == (engine.Metrics{}) {
		return
	}
	var first, second sample
	// Both samples must fit between two health checks, since SGLang may decode a token for a check.
	testbed.Until(ctx, p.timeout(), min(max(took, scrapeInterval), healthInterval), func() bool {
		first, second = second, p.scrape(ctx, w, afterIdle)
		generated, _ := increase(before, second, m.Generated)
		stopped := maps.Equal(first.Values, second.Values) && second.Values[m.Running] <= before.Values[m.Running]
		return first.Worker != "" && (stopped || reachedLimit(generated, limit))
	})
	first.Moment = afterCancel
	for _, r := range []sample{first, second} {
		p.evidence.Append(record{Routing: p.routing, Sample: &r})
	}
}
