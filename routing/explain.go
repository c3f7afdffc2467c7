package routing

import (
	"runtime"
	"slices"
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
	Tenant  string    `json:"tenant"`
	// Ended is false while the request is queued or in flight; then the fields of its outcome are empty.
	Ended bool `json:"ended"`

	// PredictedTokens is the router's own count or estimate, 0 if the request was not routed by cache.
	PredictedTokens int `json:"predicted_prompt_tokens"`
	// Offered is the number of candidates of the last attempt. Candidates has each winner, then its closest rivals.
	Offered    int                  `json:"offered"`
	Candidates []ExplainedCandidate `json:"candidates"`
	Attempts   []ExplainedAttempt   `json:"attempts"`
	// Avoided lists the model's replicas that had a symptom at the last attempt, be they candidates or ejected.
	Avoided []Avoidance `json:"avoided"`

	// Moves lists the times that the answer went on from another replica. See [Record] for the other two.
	Moves       []ExplainedMove `json:"moves"`
	NotResumed  string          `json:"not_resumed"`
	Unprotected bool            `json:"unprotected"`

	// NeededTokens is the room in a cache for which the request was held back, or 0 if it never was. Held says that it still is.
	NeededTokens int  `json:"needed_tokens"`
	Held         bool `json:"held"`

	Status           int      `json:"status"`
	Cause            string   `json:"cause"`
	PromptTokens     *int     `json:"prompt_tokens"`
	CompletionTokens *int     `json:"completion_tokens"`
	CachedTokens     *int     `json:"cached_tokens"`
	QueueMS          float64  `json:"queue_ms"`
	HoldMS           *float64 `json:"hold_ms"`
	LocalPrefill     string   `json:"local_prefill"` // why a decoder did the prefill itself
	PrefillMS        *float64 `json:"prefill_ms"`
	HandoffMS        *float64 `json:"handoff_ms"`
	TTFTMS           *float64 `json:"ttft_ms"`
	DurationMS       float64  `json:"duration_ms"`
	// Usage is what the request counts as for its tenant, or nil if that is nothing.
	Usage *ExplainedUsage `json:"usage"`
}

// ExplainedUsage is a request's [Record.Tokens]. See [Estimated].
type ExplainedUsage struct {
	Prompt     int    `json:"prompt"`
	Cached     int    `json:"cached"`
	Completion int    `json:"completion"`
	Estimated  string `json:"estimated"`
}

// ExplainedCandidate is a replica or rank where a request could have gone, as it looked then.
type ExplainedCandidate struct {
	Replica  string  `json:"replica"`
	Role     string  `json:"role"` // "prefill", "decode", or empty
	Rank     *int    `json:"rank"`
	Match    string  `json:"match"`    // "exact", "prefix" for an estimate, or empty
	Fallback string  `json:"fallback"` // why it was not exact
	Cached   int     `json:"predicted_cached_tokens"`
	Uncached int     `json:"uncached_tokens"`
	Hot      int     `json:"hot_tokens"` // of those that are uncached
	Queued   int     `json:"queued_tokens"`
	Active   int     `json:"active_tokens"`
	Load     int     `json:"load"`
	Weight   float32 `json:"weight"`
	Cost     float32 `json:"cost"`
	// LowerTier is the part of Cached that is to be loaded from a lower tier. Uncached includes the time for that.
	LowerTier int `json:"lower_tier_tokens"`
}

// ExplainedAttempt is one placement of a request.
type ExplainedAttempt struct {
	Replica string  `json:"replica"`
	Prefill string  `json:"prefill"`
	Policy  string  `json:"policy"`
	AtMS    float64 `json:"at_ms"`
	Cause   string  `json:"cause"` // why it failed, if it did
}

// ExplainedMove is a [Move], as explanations and the access log give it.
type ExplainedMove struct {
	From  string  `json:"from"`
	To    string  `json:"to"`
	Cause string  `json:"cause"`
	AtMS  float64 `json:"at_ms"`
	GapMS float64 `json:"gap_ms"`
}

// ExplainMoves never returns nil.
func ExplainMoves(moves []Move) []ExplainedMove {
	explained := make([]ExplainedMove, len(moves))
	for i, m := range moves {
		explained[i] = ExplainedMove{m.From, m.To, m.Cause, Milliseconds(m.At), Milliseconds(m.Gap)}
	}
	return explained
}

// Explain finds the latest request with that id: the router's, an attempt's, or the client's own.
func (r *Router) Explain(id string) (Explanation, bool) {
	if id == "" {
		return Explanation{}, false
	}
	// A request that was admitted comes first, since a client without a key can send any id.
	if e, found := r.search(&r.decisions.admitted, id); found {
		return e, true
	}
	return r.search(&r.decisions.refused, id)
}

// search goes back through a ring, and lets requests take the lock after every lockedItems entries.
func (r *Router) search(ring *decisionRing, id string) (e Explanation, found bool) {
	withoutAttempt, _, _ := strings.Cut(id, "-")
	withoutAttempt, _, _ = strings.Cut(withoutAttempt, ".") // A move's requests are numbered after a dot.
	clientID := xxhash.Sum64String(id)
	var next decisionRef
	r.withLock(func() { next = ring.last })
	for more := true; more && !found; runtime.Gosched() {
		r.withLock(func() {
			for range lockedItems {
				d := ring.get(next)
				if d == nil {
					more = false
					return
				}
				if d.clientID == clientID || d.id == id || d.id == withoutAttempt {
					e, found = d.explain(), true
					return
				}
				next--
			}
		})
	}
	return e, found
}

// Milliseconds is d as logs and explanations give it.
func Milliseconds(d time.Duration) float64 { return float64(d.Microseconds()) / 1000 }

func (d *decision) explain() Explanation {
	known := func(d time.Duration) *float64 {
		if d == 0 {
			return nil
		}
		return new(Milliseconds(d))
	}
	r := d.record
	e := Explanation{
		ID: d.id, Arrived: d.arrived.UTC(), Route: d.route, Model: r.Model, Tenant: d.tenant, Ended: d.ended,
		PredictedTokens: d.tokens, Offered: d.offered, Candidates: []ExplainedCandidate{}, Attempts: []ExplainedAttempt{},
		Status: r.Status, Cause: r.Cause, QueueMS: Milliseconds(r.QueueWait), DurationMS: Milliseconds(r.Duration),
		Moves: ExplainMoves(r.Moves), NotResumed: r.NotResumed, Unprotected: r.Unprotected,
		NeededTokens: d.needed, Held: d.held, HoldMS: known(r.Hold),
		LocalPrefill: r.LocalPrefill, PrefillMS: known(r.PrefillTime), HandoffMS: known(r.HandoffTime), TTFTMS: known(r.TTFT),
	}
	e.Avoided = []Avoidance{}
	for _, a := range d.avoided {
		if slices.ContainsFunc(a.models, func(m Model) bool { return m.ID == r.Model }) {
			e.Avoided = append(e.Avoided, a)
		}
	}
	if r.Usage.Reported {
		e.PromptTokens, e.CompletionTokens = &r.Usage.Prompt, &r.Usage.Completion
	}
	if r.Usage.HasCached {
		e.CachedTokens = &r.Usage.Cached
	}
	if used := r.Tokens; used.Prompt+used.Completion > 0 {
		e.Usage = &ExplainedUsage{used.Prompt, used.Cached, used.Completion, Estimated(used)}
	}
	for _, c := range d.candidates[:d.numCandidates] {
		e.Candidates = append(e.Candidates, c.explain())
	}
	for i := max(d.numAttempts-maxAttempts, 0); i < d.numAttempts; i++ {
		a := d.attempts[i%maxAttempts]
		e.Attempts = append(e.Attempts, ExplainedAttempt{Replica: a.replica, Prefill: a.prefill, Policy: a.policy, AtMS: Milliseconds(a.at), Cause: a.cause})
	}
	return e
}

func (c loggedCandidate) explain() ExplainedCandidate {
	e := ExplainedCandidate{
		Replica: c.replica, Role: string(c.role), Fallback: c.fallback, Cached: int(c.cached), Uncached: int(c.uncached),
		Hot: int(c.hot), Queued: int(c.queued), Active: int(c.active), Load: int(c.load), Weight: c.weight, Cost: c.cost,
		LowerTier: int(c.lowerTier),
	}
	if c.rank >= 0 {
		e.Rank = new(int(c.rank))
	}
	switch {
	case c.exact:
		e.Match = ByExactCache
	case c.matched:
		e.Match = ByPrefix
	}
	return e
}
