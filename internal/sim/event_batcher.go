package sim

// eventBatcher gathers a cache's changes into batches. The scheduler's lock guards it, so events are published in the
// order of the changes. With no sink, it drops them.
type eventBatcher struct {
	sink    eventSink
	pending []event
}

// stored notes that q's block number i has entered the cache.
func (b *eventBatcher) stored(q *sequence, i int) {
	if last := b.last(blocksStored); last != nil && last.first+len(last.keys) == i {
		last.keys = append(last.keys, q.keys[i])
		return
	}
	b.addStore(blocksStored, q, i)
}

// offloaded notes that the chunk which ends with q's block number i has entered the lower tier. Each has its own event.
func (b *eventBatcher) offloaded(q *sequence, i int) { b.addStore(blocksOffloaded, q, i) }

func (b *eventBatcher) addStore(kind eventKind, q *sequence, i int) {
	e := event{kind: kind, keys: []digest{q.keys[i]}, source: q.context, first: i}
	if i > 0 {
		e.parent = &q.keys[i-1]
	}
	b.pending = append(b.pending, e)
}

func (b *eventBatcher) removed(key digest) { b.removeAs(blocksRemoved, key) }

func (b *eventBatcher) removeAs(kind eventKind, key digest) {
	if last := b.last(kind); last != nil {
		last.keys = append(last.keys, key)
		return
	}
	b.pending = append(b.pending, event{kind: kind, keys: []digest{key}})
}

func (b *eventBatcher) cleared() { b.pending = append(b.pending, event{kind: cacheCleared}) }

// last returns the latest pending event, if it is of that kind.
func (b *eventBatcher) last(kind eventKind) *event {
	if n := len(b.pending); n > 0 && b.pending[n-1].kind == kind {
		return &b.pending[n-1]
	}
	return nil
}

// commit publishes the pending events as one batch. It must be called before another sequence stores blocks, since
// stored would join the two runs.
func (b *eventBatcher) commit(faults Faults) {
	if b.sink != nil && len(b.pending) > 0 && !faults.MuteEvents {
		b.sink.publish(b.pending, faults)
	}
	b.pending = nil
}
