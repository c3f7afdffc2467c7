package kvcache

import (
	"math/bits"
	"sync/atomic"
)

// Markers of a keySet's slots. No key is this small.
const (
	emptySlot = 0
	deadSlot  = 1
)

const minSlots = 16

// keySet is a multiset of keys with one writer and any number of readers, none of whom waits.
// Keys never move within a table, so a reader cannot miss one; a table that
// has grown full, sparse or littered is replaced whole. A key takes at most 3.5 slots, or 28 bytes.
type keySet struct {
	table      atomic.Pointer[keyTable]
	live, dead int
}

type keyTable []atomic.Uint64

// slotFor spreads a hash over any number of slots, so that tables need not double.
func slotFor(hash uint64, slots int) int {
	slot, _ := bits.Mul64(hash*0x9e3779b97f4a7c15, uint64(slots))
	return int(slot)
}

func nextSlot(i, slots int) int {
	i++
	if i == slots {
		return 0
	}
	return i
}

// find returns the first slot that holds key, or -1.
func (t keyTable) find(key Key) int {
	for i := slotFor(key, len(t)); ; i = nextSlot(i, len(t)) {
		switch t[i].Load() {
		case key:
			return i
		case emptySlot:
			return -1
		}
	}
}

func (t keyTable) insert(key Key) (wasDead bool) {
	for i := slotFor(key, len(t)); ; i = nextSlot(i, len(t)) {
		if old := t[i].Load(); old == emptySlot || old == deadSlot {
			t[i].Store(key)
			return old == deadSlot
		}
	}
}

func (s *keySet) holds(key Key) bool { return s.table.Load().find(key) >= 0 }

func (s *keySet) clear() {
	s.table.Store(new(make(keyTable, minSlots)))
	s.live, s.dead = 0, 0
}

func (s *keySet) add(key Key) {
	if 4*(s.live+s.dead+1) > 3*len(*s.table.Load()) {
		s.rebuild()
	}
	s.live++
	if s.table.Load().insert(key) {
		s.dead--
	}
}

// remove takes out one copy of a key that was added.
func (s *keySet) remove(key Key) {
	table := *s.table.Load()
	table[table.find(key)].Store(deadSlot)
	s.live, s.dead = s.live-1, s.dead+1
	if 7*(s.live+minSlots) < 2*len(table) {
		s.rebuild()
	}
}

func (s *keySet) rebuild() {
	old, fresh := *s.table.Load(), make(keyTable, 5*s.live/2+minSlots)
	for i := range old {
		if key := old[i].Load(); key > deadSlot {
			fresh.insert(key)
		}
	}
	s.table.Store(&fresh)
	s.dead = 0
}
