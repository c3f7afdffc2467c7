package routing

import (
	"time"

	"github.com/warmgate/warmgate/routing/kvcache"
)

// announcesPerRefill is how often, in a refill time, the other routers are told that a turn still waits or runs.
const announcesPerRefill = 4

// TurnOutline tells other routers that a long prompt is held, runs, or has just ended. They count it as live for a
// refill time. A lost one therefore does no lasting harm, and a snapshot needs none.
type TurnOutline struct {
	Model string
	On    RankID // its URL is empty unless the prompt has been sent to a rank
	kvcache.Outline
	Reuse // set once the turn has ended
}

func (t *turn) announcement() TurnOutline {
	announced := TurnOutline{Model: t.model, Outline: t.Outline}
	if t.rank != nil {
		announced.On = t.rank.id()
	}
	return announced
}

// announceTurns puts the turns that are due in the outbox, and leaves those beyond lockedItems for the next report. The caller holds the lock.
func (r *Router) announceTurns(now time.Time) {
	announced := 0
	for _, a := range r.admissions {
		_, refill := r.mostRoom(a, now)
		for t := range a.turns {
			if now.Sub(t.announced) < refill/announcesPerRefill {
				continue
			}
			if announced == lockedItems {
				return
			}
			announced++
			t.announced = now
			running := t.announcement()
			running.Reused = len(t.Keys) // This keeps all of it live.
			addToOutbox(&r.outbox, &r.outbox.delta.Turns, running)
		}
	}
}

// applyTurn counts another router's turn in the working sets. The caller holds the lock.
func (r *Router) applyTurn(t TurnOutline, now time.Time) {
	v := r.view.Load()
	pool := v.pool(t.Model)
	if pool == nil {
		return
	}
	a := r.admissionFor(t.Model)
	a.recent.Touch(t.Outline, now)
	a.refresh(pool, now)
	replica := v.byURL[t.On.URL]
	if replica == nil {
		return
	}
	if rank := replica.cacheOrDefault().rank(t.On.Rank); rank != nil {
		rank.working.Touch(t.Outline, now)
		rank.trimWorkingSet(now)
		a.shortage.add(t.Reuse, rank, a.cacheTokens, now)
	}
}
