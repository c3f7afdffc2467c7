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
const scrapeGap = 200 * time.Millisecond

type readings map[string]reading // by worker

func (p *pass) scrape(ctx context.Context, w testbed.Worker, moment string) reading {
	ctx, cancel := context.WithTimeout(ctx, defaultPatience)
	defer cancel()
	r := reading{Moment: moment, Worker: w.Name}
	var err error
	// SGLang answers 503 when the process that renders its metrics is slow, and starts another.
	testbed.Until(ctx, p.patience(), scrapeGap, func() bool {
		r.Values, err = p.Control(w.Backend).Counters(ctx, w.Kind)
		return engine.StatusOf(err) != http.StatusServiceUnavailable
	})
	if err != nil {
		r.Error = err.Error()
	}
	return r
}

func (p *pass) scrapeAll(ctx context.Context, moment string) readings {
	all := readings{}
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
func (p *pass) readCounters(ctx context.Context, moment string, earlier readings, requests int) (now readings) {
	caughtUp := func() bool {
		transfers, counts := 0.0, false
		for _, w := range p.workers {
			m := engine.MetricsOf(w.Kind)
			if prompts, known := rise(earlier[w.Name], now[w.Name], m.Prompt); known && prompts < p.prompts[w.Name] {
				return false
			}
			if n, known := rise(earlier[w.Name], now[w.Name], m.Transfers); known && countsTransfers(w.Kind, w.Role) {
				transfers += n
				counts = true
			}
		}
		return !counts || transfers >= float64(requests)
	}
	testbed.Until(ctx, p.patience()/3, scrapeGap, func() bool {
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
func (p *pass) restingCounters(ctx context.Context) (now readings) {
	testbed.Until(ctx, p.patience()/15, scrapeGap, func() bool {
		now = p.scrapeAll(ctx, beforeCancel)
		for _, w := range p.answerers() {
			if now[w.Name].Values[engine.MetricsOf(w.Kind).Running] > 0 {
				return false
			}
		}
		return true
	})
	p.keep(now)
	return now
}

func (p *pass) keep(all readings) {
	for _, w := range p.workers {
		p.evidence.Append(record{Routing: p.routing, Reading: new(all[w.Name])})
	}
}

// watchStop records two samples, once they show that w has stopped generating or has reached the limit. They are as
// far apart as the stream's first events took, or a slow engine would look idle between two steps.
func (p *pass) watchStop(ctx context.Context, w testbed.Worker, before reading, limit int, took time.Duration) {
	m := engine.MetricsOf(w.Kind)
	if m == (engine.Metrics{}) {
		return
	}
	var first, second reading
	// Both samples must fit between two health checks, since SGLang may decode a token for a check.
	testbed.Until(ctx, p.patience(), min(max(took, scrapeGap), healthInterval), func() bool {
		first, second = second, p.scrape(ctx, w, afterRest)
		generated, _ := rise(before, second, m.Generated)
		stopped := maps.Equal(first.Values, second.Values) && second.Values[m.Running] <= before.Values[m.Running]
		return first.Worker != "" && (stopped || ranOut(generated, limit))
	})
	first.Moment = afterCancel
	for _, r := range []reading{first, second} {
		p.evidence.Append(record{Routing: p.routing, Reading: &r})
	}
}
