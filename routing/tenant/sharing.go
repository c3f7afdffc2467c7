package tenant

import (
	"iter"
	"maps"
	"slices"
	"strings"
	"time"
)

// lockedAccounts bounds the work for other routers that is done in one hold of the lock.
const lockedAccounts = 256

// Report is what one router tells another of a tenant. Applying a report twice, or reports in any order, does no harm.
// Its times are relative, so the routers' clocks need not agree.
type Report struct {
	Tenant string
	Slots  []SlotReport
	// If PromisedTokens is set, a request with a prompt of that size was told to come back in PromiseDue.
	PromisedPrompt, PromisedTokens int
	PromiseDue                     time.Duration
}

// SlotReport is what one router counted in one second.
type SlotReport struct {
	Router, Version  uint64
	Second           int64
	Requests, Tokens int
	Left             time.Duration // until it expires
}

// Open is the number of a tenant's open requests on one router.
type Open struct {
	Tenant   string
	Requests int
}

// PeerOpen is what one other router adds to the tenants' open requests. The zero value adds nothing.
type PeerOpen struct {
	applied map[*account]int // guarded by the ledger's lock
}

// Reach says which of the cluster's other routers this one hears from.
type Reach struct {
	// Missing routers may still be serving. Silence is how long ago the first of them was last heard.
	Heard, Missing int
	Silence        time.Duration
}

// split lets each side of a partition take only its share of what is free, by counting
// its use as if each missing router had as much as each of those that it hears.
type split struct {
	routers, missing int
	since            time.Duration
}

func (s split) active() bool { return s.missing > 0 }

func (s split) scale(n int) int {
	if !s.active() {
		return n
	}
	return (n*(s.routers+s.missing) + s.routers/2) / s.routers
}

// sharing is the part of a ledger that serves a cluster. It gathers nothing before the first [Ledger.TakeReports].
type sharing struct {
	changed  []*account
	reported uint64                // the version of the last reports
	busy     map[*account]struct{} // those with open requests here; nil until reports are taken
	heard    int
	split    split
}

func (s *sharing) noteChange(a *account) {
	if s.busy != nil && !a.changed {
		a.changed = true
		s.changed = append(s.changed, a)
	}
}

func (s *sharing) noteOpen(a *account) {
	switch {
	case s.busy == nil:
	case a.open > 0:
		s.busy[a] = struct{}{}
	default:
		delete(s.busy, a)
	}
}

// SetReach says which other routers share the limits.
func (l *Ledger) SetReach(r Reach, now time.Duration) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.heard = r.Heard
	l.split = split{routers: r.Heard + 1, missing: r.Missing, since: now - r.Silence}
}

// TakeReports returns what has changed on this router since the last call.
func (l *Ledger) TakeReports(now time.Duration) (reports []Report) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.busy == nil {
		l.busy = map[*account]struct{}{}
	}
	isNew := func(s *slot) bool { return s.router == l.id && s.version > l.reported }
	for _, a := range l.changed {
		r := a.report(isNew, now)
		if p := &a.promise; p.unreported {
			r.PromisedPrompt, r.PromisedTokens, r.PromiseDue = p.prompt, p.tokens, p.due-now
			p.unreported = false
		}
		reports = append(reports, r)
		a.changed = false
	}
	l.changed, l.reported = nil, l.version
	return reports
}

func (a *account) report(wanted func(*slot) bool, now time.Duration) Report {
	r := Report{Tenant: a.name}
	for i := range a.slots {
		if s := &a.slots[i]; s.expires > now && wanted(s) {
			r.Slots = append(r.Slots, SlotReport{s.router, s.version, s.second, s.amount[requests], s.amount[tokens], s.expires - now})
		}
	}
	return r
}

// Snapshot yields the use on every router, a few tenants at a time. A router that restarts so learns its own again.
func (l *Ledger) Snapshot(now func() time.Duration) iter.Seq[[]Report] {
	return func(yield func([]Report) bool) {
		l.mu.Lock()
		accounts := slices.Collect(maps.Values(l.accounts))
		l.mu.Unlock()
		for some := range slices.Chunk(accounts, lockedAccounts) {
			if !yield(l.reportAll(some, now())) {
				return
			}
		}
	}
}

func (l *Ledger) reportAll(accounts []*account, now time.Duration) (reports []Report) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, a := range accounts {
		if r := a.report(func(*slot) bool { return true }, now); r.Slots != nil {
			reports = append(reports, r)
		}
	}
	return reports
}

// Apply takes another router's report.
func (l *Ledger) Apply(roster *Roster, r Report, now time.Duration) {
	l.mu.Lock()
	defer l.mu.Unlock()
	a := l.account(roster, r.Tenant, now)
	if a == nil {
		return
	}
	for _, theirs := range r.Slots {
		if theirs.Router == l.id {
			continue
		}
		s, _ := a.take(slotID{theirs.Router, theirs.Second})
		if theirs.Version > s.version {
			s.version, s.expires = theirs.Version, now+theirs.Left
			s.amount = amount{requests: theirs.Requests, tokens: theirs.Tokens}
		}
		a.put(s)
	}
	if r.PromisedTokens > 0 && !a.promise.outranks(r.PromisedPrompt, now) {
		a.promise = promise{prompt: r.PromisedPrompt, tokens: r.PromisedTokens, due: now + r.PromiseDue}
	}
}

// Open lists, by name, the tenants that have a MaxInFlight and open requests on this router.
func (l *Ledger) Open(roster *Roster) (open []Open) {
	l.mu.Lock()
	for a := range l.busy {
		open = append(open, Open{a.name, a.open})
	}
	l.mu.Unlock()
	open = slices.DeleteFunc(open, func(o Open) bool { return roster.For(o.Tenant).MaxInFlight == 0 })
	slices.SortFunc(open, func(a, b Open) int { return strings.Compare(a.Tenant, b.Tenant) })
	return open
}

// SetPeerOpen replaces another router's open requests.
func (l *Ledger) SetPeerOpen(roster *Roster, peer *PeerOpen, open []Open, now time.Duration) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for a, n := range peer.applied {
		a.peersOpen -= n
	}
	peer.applied = make(map[*account]int, len(open))
	for _, o := range open {
		if a := l.account(roster, o.Tenant, now); a != nil {
			a.peersOpen += o.Requests
			peer.applied[a] += o.Requests
		}
	}
}
