package tenant

import (
	"math/rand/v2"
	"sync"
	"time"
)

const (
	// MaxAccounts bounds the tenants whose use is tracked at once, since a header can name any number.
	// Beyond it, those that have no rules of their own share the account of [Default].
	MaxAccounts = 100_000
	// sweepSample is how many accounts are checked for idleness when one is added.
	sweepSample = 8
	// maxDebt is the longest that tokens count, in minutes, when they have taken a tenant over its limit.
	maxDebt = 10
	// openRetry is the wait that a tenant at MaxInFlight is told of. When a request will end is not known.
	openRetry = time.Second
)

// Limit names one of the limits of [Rules].
type Limit uint8

// The limits.
const (
	NoLimit Limit = iota
	RPM
	TPM
	MaxInFlight
)

// Limited reports whether the rules set a [Limit].
func (r *Rules) Limited() bool { return r.RPM > 0 || r.TPM > 0 || r.MaxInFlight > 0 }

// Demand is what a request asks of its tenant's limits.
type Demand struct {
	// Prompt is an estimate of the prompt's tokens. Answers is the number of texts to generate, each of up to MaxTokens if that is set.
	Prompt, Answers, MaxTokens int
	// Free is set for a request that needs no room in the TPM.
	Free bool
	// Final says that the request will not ask again, so it is not to be [Verdict.Unsure].
	Final bool
}

// Quota is the state of one limit. It is zero if there is no such limit.
type Quota struct {
	Limit, Remaining int
	Reset            time.Duration // until all of it is free
}

// Verdict is the answer to a [Demand].
type Verdict struct {
	// Exceeded is the limit that refuses the request, and Wait how long it is until there is room.
	Exceeded Limit
	Wait     time.Duration
	// Unsure says that the answer depends on what other routers are about to report. The request should ask again shortly.
	Unsure           bool
	Requests, Tokens Quota
}

// Ticket is an admitted request's hold on its tenant's limits. The zero value holds nothing.
type Ticket struct {
	account  *account
	slot     slotID
	demand   Demand
	reserved int // tokens
	tpm      int
}

// Held reports whether the ticket has yet to be settled.
func (t *Ticket) Held() bool { return t.account != nil }

// Ledger holds tenants to their limits. It is safe for concurrent use. Its times are those since the router started.
type Ledger struct {
	id uint64 // differs at each start, so that peers keep the slots of the last run apart

	mu       sync.Mutex
	accounts map[string]*account
	version  uint64
	sharing
}

// NewLedger returns a ledger with no use.
func NewLedger() *Ledger { return &Ledger{id: rand.Uint64(), accounts: map[string]*account{}} }

// account finds or opens a tenant's account. It returns nil if there is no room. The caller holds the lock.
func (l *Ledger) account(roster *Roster, name string, now time.Duration) *account {
	if a := l.accounts[name]; a != nil {
		a.expire(now)
		return a
	}
	checked := 0
	for _, other := range l.accounts { // The range starts at a random place.
		if other.idle(now) {
			delete(l.accounts, other.name)
		}
		checked++
		if checked == sweepSample {
			break
		}
	}
	if _, listed := roster.Rules[name]; len(l.accounts) >= MaxAccounts && !listed {
		return nil
	}
	a := &account{name: name}
	l.accounts[name] = a
	return a
}

// Admit counts a request against the tenant's limits and fills in the ticket, unless the verdict is a refusal or unsure.
func (l *Ledger) Admit(roster *Roster, name string, d Demand, now time.Duration, ticket *Ticket) Verdict {
	rules := roster.For(name)
	l.mu.Lock()
	defer l.mu.Unlock()
	a := l.account(roster, name, now)
	if a == nil {
		a = l.account(roster, Default, now)
	}
	need := amount{requests: 1, tokens: a.estimate(d, rules.TPM)}
	gauges := [2]gauge{
		requests: {&a.window, requests, rules.RPM, now, l.split},
		tokens:   {&a.window, tokens, rules.TPM, now, l.split},
	}
	v := l.judge(a, &rules, d, need, &gauges)
	if v.Exceeded == NoLimit && !v.Unsure {
		*ticket = Ticket{account: a, slot: l.charge(a, need, now+Period), demand: d, reserved: need[tokens], tpm: rules.TPM}
		a.fresh[0].add(need)
		a.open++
		l.noteOpen(a)
		if a.promise.prompt == d.Prompt {
			a.promise = promise{}
		}
	}
	v.Requests, v.Tokens = gauges[requests].quota(), gauges[tokens].quota()
	return v
}

// judge gives the longest wait of those that apply, so that a client that obeys it is not refused by another limit.
func (l *Ledger) judge(a *account, rules *Rules, d Demand, need amount, gauges *[2]gauge) (v Verdict) {
	refuse := func(limit Limit, wait time.Duration) {
		if wait > v.Wait {
			v.Exceeded, v.Wait = limit, wait
		}
	}
	if g := gauges[requests]; g.limit > 0 {
		refuse(RPM, g.wait(g.cost(1)))
	}
	if g := gauges[tokens]; g.limit > 0 && !d.Free {
		refuse(TPM, a.waitForTokens(g, d.Prompt, need[tokens]))
		if a.promise.unreported {
			l.noteChange(a)
		}
	}
	full := func(open int) bool { return rules.MaxInFlight > 0 && l.split.scale(open) >= rules.MaxInFlight }
	if full(a.open) || d.Final && full(a.open+a.peersOpen) {
		refuse(MaxInFlight, openRetry)
	}
	if v.Exceeded != NoLimit || d.Final || l.heard == 0 {
		return v
	}
	// Each other router may have just admitted as much as this one, and its open requests may have just ended.
	unheard := a.unheard(gauges[requests].now)
	v.Unsure = full(a.open + a.peersOpen + l.heard*min(unheard[requests], a.open))
	for of, g := range gauges {
		if g.limit > 0 && need[of] > 0 && g.usedAt(g.now)+g.cost(need[of]+l.heard*unheard[of]) > g.limit {
			v.Unsure = true
		}
	}
	return v
}

// charge adds use that counts until it expires.
func (l *Ledger) charge(a *account, use amount, expires time.Duration) slotID {
	s, _ := a.take(slotID{l.id, int64(expires / time.Second)})
	s.expires = max(s.expires, expires)
	l.update(a, s, use)
	return s.slotID
}

// amend changes what a ticket was charged, unless that has expired.
func (l *Ledger) amend(t *Ticket, change amount) {
	if s, found := t.account.take(t.slot); found {
		l.update(t.account, s, change)
	}
}

func (l *Ledger) update(a *account, s slot, change amount) {
	l.version++
	s.version = l.version
	s.add(change)
	a.put(s)
	l.noteChange(a)
}

// Revise takes a better estimate of an admitted request's prompt.
func (l *Ledger) Revise(t *Ticket, prompt int) {
	if t.tpm == 0 || t.demand.Prompt == prompt {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	t.demand.Prompt = prompt
	need := t.account.estimate(t.demand, t.tpm)
	l.amend(t, amount{tokens: need - t.reserved})
	t.reserved = need
}

// Settle ends a request with the tokens that it has used. typical says that the counts are those of a whole answer,
// and so are fit to estimate the next by.
func (l *Ledger) Settle(t *Ticket, prompt, output int, typical bool, now time.Duration) {
	l.mu.Lock()
	defer l.mu.Unlock()
	a := t.account
	a.expire(now)
	if typical && !t.demand.Free && t.tpm > 0 {
		a.learn(t.demand, prompt, output)
	}
	switch extra := prompt + output - t.reserved; {
	case extra < 0:
		l.amend(t, amount{tokens: extra})
	case extra > 0:
		// Tokens beyond the limit count for longer, so that low estimates cannot raise the rate over several minutes.
		minutes := 1.0
		if t.tpm > 0 {
			minutes = min(max(float64(a.total[tokens]+extra)/float64(t.tpm), 1), maxDebt)
		}
		l.charge(a, amount{tokens: extra}, now+time.Duration(minutes*float64(Period)))
	}
	l.close(t)
}

// Cancel ends a request as if it had never been admitted.
func (l *Ledger) Cancel(t *Ticket) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.amend(t, amount{requests: -1, tokens: -t.reserved})
	l.close(t)
}

func (l *Ledger) close(t *Ticket) {
	t.account.open--
	l.noteOpen(t.account)
	*t = Ticket{}
}

// Use returns a tenant's requests and tokens of the last minute, and its open requests, on all routers.
func (l *Ledger) Use(name string, now time.Duration) (requestCount, tokenCount, inFlight int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	a := l.accounts[name]
	if a == nil {
		return 0, 0, 0
	}
	a.expire(now)
	return a.total[requests], a.total[tokens], a.open + a.peersOpen
}
