package qualify

import (
	"slices"

	"github.com/warmgate/warmgate/inference"
	"github.com/warmgate/warmgate/internal/config"
	"github.com/warmgate/warmgate/internal/engine"
	"github.com/warmgate/warmgate/probes/internal/launch"
	"github.com/warmgate/warmgate/probes/internal/recorder"
)

// cellEvidence is the evidence for one cell: the records of its routing, and those that its whole case shares.
type dossier struct {
	about
	routing  string
	failure  *launch.Failure
	fleet    fleet
	teardown teardown

	chosen, decoders []worker
	stateBefore      *routerState  // before the first request
	statesAfter      []routerState // after each outage
	requests         map[phase][]request
	receipts         map[string][]recorder.Receipt // by request
	readings         map[string]readings           // by moment
}

func newDossier(a about, routing string, records []record) *dossier {
	d := &dossier{about: a, routing: routing, requests: map[phase][]request{}, receipts: map[string][]recorder.Receipt{}, readings: map[string]readings{}}
	for _, r := range records {
		switch {
		case r.Routing != "" && r.Routing != routing:
		case r.Failure != nil:
			d.failure = r.Failure
		case r.Fleet != nil:
			d.fleet = *r.Fleet
		case r.Teardown != nil:
			d.teardown = *r.Teardown
		case r.Router != nil && r.Router.AfterOutage:
			d.statesAfter = append(d.statesAfter, *r.Router)
		case r.Router != nil:
			d.stateBefore = r.Router
		case r.Request != nil:
			d.requests[r.Request.Phase] = append(d.requests[r.Request.Phase], *r.Request)
		case r.Receipt != nil:
			d.receipts[r.Receipt.ID] = append(d.receipts[r.Receipt.ID], *r.Receipt)
		case r.Reading != nil:
			if d.readings[r.Reading.Moment] == nil {
				d.readings[r.Reading.Moment] = readings{}
			}
			d.readings[r.Reading.Moment][r.Reading.Worker] = *r.Reading
		}
	}
	for _, w := range d.fleet.Workers {
		if w.Role == config.Decode {
			d.decoders = append(d.decoders, w)
		} else {
			d.chosen = append(d.chosen, w)
		}
	}
	return d
}

func (d *dossier) split() bool { return len(d.decoders) > 0 }

func (d *dossier) answerers() []worker {
	if d.split() {
		return d.decoders
	}
	return d.chosen
}

// routed lists the requests that went through the router and should have been answered.
func (d *dossier) routed() []request {
	return slices.Concat(d.requests[cold], d.requests[counted], d.requests[survivor], d.requests[recovery])
}

// receiptsAt returns the receipts for r at any of these workers.
func (d *dossier) receiptsAt(r request, workers ...worker) (found []recorder.Receipt) {
	for _, receipt := range d.receipts[r.ID] {
		if slices.ContainsFunc(workers, func(w worker) bool { return w.Name == receipt.Worker }) {
			found = append(found, receipt)
		}
	}
	return found
}

// mainIncrease is how much one of w's counters increased in the main phase.
func (d *dossier) mainRise(w worker, metric string) (float64, bool) {
	return rise(d.readings[beforeMain][w.Name], d.readings[afterMain][w.Name], metric)
}

// mainPrompts is the prompt tokens that the probe sent to w in the main phase.
func (d *dossier) mainPrompts(w worker) (tokens int) {
	for _, r := range d.requests[counted] {
		tokens += len(d.receiptsAt(r, w)) * r.Answer().Usage.Prompt
	}
	return tokens
}

// otherTraffic returns an inconclusive finding if w's metric may include other clients' requests. The finding is empty
// if w took no more prompt tokens than the probe sent.
func (d *dossier) doubt(w worker, metric string) finding {
	prompts, sent := engine.MetricsOf(w.Kind).Prompt, d.mainPrompts(w)
	taken, known := d.mainRise(w, prompts)
	switch {
	case !d.Attached || prompts == "":
	case !known && sent > 0:
		return missing(w, prompts)
	case taken > float64(sent):
		return spoiled(w, metric)
	}
	return finding{}
}

// mayHaveEvicted reports whether other clients used the named worker in the main phase, and so may have evicted a
// prefix from its cache.
func (d *dossier) mayHaveEvicted(name string) bool {
	return d.Attached && d.routing == exact && slices.ContainsFunc(d.chosen, func(w worker) bool {
		taken, _ := d.mainRise(w, engine.MetricsOf(w.Kind).Prompt)
		return w.Name == name && taken > float64(d.mainPrompts(w))
	})
}

// increase is how much a counter grew between two samples. A series that was absent at first counts from 0, since some
// engines create theirs on first use. The increase of one that fell is unknown, since it was reset.
func rise(before, after reading, metric string) (by float64, known bool) {
	now, present := after.Values[metric]
	if by = now - before.Values[metric]; !present || before.Worker == "" || before.Error != "" || by < 0 {
		return 0, false
	}
	return by, true
}

func countsTransfers(kind inference.Engine, role config.Role) bool {
	return role != "" && engine.MetricsOf(kind).SenderCounts == (role == config.Prefill)
}
