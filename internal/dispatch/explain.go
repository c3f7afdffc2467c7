package dispatch

import (
	"runtime"
	"strings"
	"time"

	"github.com/cespare/xxhash/v2"
)

// Explanation is what was decided for one request, and how it went. Unknown figures are nil.
// A field that the access log also has goes by the same name.
type Explanation struct {
	ID      string    `json:"id"`
	Arrived time.Time `json:"time"`
	Route   string    `json:"route"`
	Model   string    `json:"model"`
	// Ended is false while the request is queued or in flight; then the fields of its outcome are empty.
	Ended bool `json:"ended"`

	// PredictedTokens is the router's own count or estimate, 0 if caches did not count.
	PredictedTokens int `json:"predicted_prompt_tokens"`
	// Offered is the number of candidates of the last attempt. Candidates has each winner, then its closest rivals.
	Offered    int         `json:"offered"`
	Candidates []Candidate `json:"candidates"`
	Attempts   []Attempt   `json:"attempts"`

	Status           int      `json:"status"`
	Cause            string   `json:"cause"`
	PromptTokens     *int     `json:"prompt_tokens"`
	CompletionTokens *int     `json:"completion_tokens"`
	CachedTokens     *int     `json:"cached_tokens"`
	QueueMS          float64  `json:"queue_ms"`
	LocalPrefill     string   `json:"local_prefill"` // why a decoder did the prefill itself
	PrefillMS        *float64 `json:"prefill_ms"`
	HandoffMS        *float64 `json:"handoff_ms"`
	TTFTMS           *float64 `json:"ttft_ms"`
	DurationMS       float64  `json:"duration_ms"`
}

// Candidate is a place where a request could have gone, as it looked then.
type Candidate struct {
	Replica  string  `json:"replica"`
	Role     string  `json:"role"` // "prefill", "decode", or empty
	Rank     *int    `json:"rank"`
	Match    string  `json:"match"`    // "exact", "prefix", or empty if caches did not count
	Fallback string  `json:"fallback"` // why it was not exact
	Cached   int     `json:"predicted_cached_tokens"`
	Uncached int     `json:"uncached_tokens"`
	Queued   int     `json:"queued_tokens"`
	Active   int     `json:"active_tokens"`
	Load     int     `json:"load"`
	Weight   float32 `json:"weight"`
	Cost     float32 `json:"cost"`
}

// Attempt is one placement of a request.
type Attempt struct {
	Replica string  `json:"replica"`
	Prefill string  `json:"prefill"`
	Policy  string  `json:"policy"`
	AtMS    float64 `json:"at_ms"`
	Cause   string  `json:"cause"` // why it failed, if it did
}

// explainBatch is how many decisions are searched for each hold of the lock.
const explainBatch = 256

// Explain finds the latest request with that id: the router's, an attempt's, or the client's own.
func (d *Dispatcher) Explain(id string) (e Explanation, found bool) {
	own, _, _ := strings.Cut(id, "-")
	clientID := xxhash.Sum64String(id)
	d.mu.Lock()
	defer d.mu.Unlock()
	for ref := decisionRef(d.decisions.count); id != ""; ref-- {
		entry := d.decisions.get(ref)
		if entry == nil {
			break
		}
		if entry.clientID == clientID || string(entry.record.ID[:]) == own {
			return entry.explain(), true
		}
		if ref%explainBatch == 0 {
			d.mu.Unlock()
			runtime.Gosched()
			d.mu.Lock()
		}
	}
	return e, false
}

// Milliseconds is d as logs and explanations give it.
func Milliseconds(d time.Duration) float64 { return float64(d.Microseconds()) / 1000 }

func (d *decision) explain() Explanation {
	r := d.record
	e := Explanation{
		ID: string(r.ID[:]), Arrived: r.Arrived.UTC(), Route: d.route, Model: r.Model, Ended: d.ended,
		PredictedTokens: d.tokens, Offered: d.offered, Candidates: []Candidate{}, Attempts: []Attempt{},
		Status: r.Status, Cause: r.Cause, QueueMS: Milliseconds(r.QueueWait), DurationMS: Milliseconds(r.Duration),
	}
	known := func(d time.Duration) *float64 {
		if d == 0 {
			return nil
		}
		return new(Milliseconds(d))
	}
	e.LocalPrefill, e.PrefillMS, e.HandoffMS, e.TTFTMS = r.Local, known(r.PrefillTime), known(r.HandoffTime), known(r.TTFT)
	if r.Usage.Reported {
		e.PromptTokens, e.CompletionTokens = &r.Usage.Prompt, &r.Usage.Completion
	}
	if r.Usage.HasCached {
		e.CachedTokens = &r.Usage.Cached
	}
	for _, rival := range d.rivals[:d.nRivals] {
		e.Candidates = append(e.Candidates, rival.explain())
	}
	for i := max(d.nPlaced-maxAttempts, 0); i < d.nPlaced; i++ {
		a := d.attempts[i%maxAttempts]
		e.Attempts = append(e.Attempts, Attempt{Replica: a.replica, Prefill: a.prefill, Policy: a.policy, AtMS: Milliseconds(a.at), Cause: a.failure})
	}
	return e
}

func (r rival) explain() Candidate {
	c := Candidate{
		Replica: r.name, Role: string(r.role), Fallback: r.fallback, Cached: int(r.cached), Uncached: int(r.uncached), Queued: int(r.queued),
		Active: int(r.active), Load: int(r.load), Weight: r.weight, Cost: r.cost,
	}
	if r.rank >= 0 {
		c.Rank = new(int(r.rank))
	}
	switch {
	case r.exact:
		c.Match = policyExact
	case r.matched:
		c.Match = policyPrefix
	}
	return c
}
