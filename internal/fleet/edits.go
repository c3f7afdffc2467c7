package fleet

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/warmgate/warmgate/internal/config"
)

const (
	// maxEdits bounds the edits kept for replicas that are gone.
	maxEdits = 8192
	// undoneLife is how long a removal or an undone drain is kept, for routers that are cut off.
	undoneLife = 24 * time.Hour
)

// Subject is what an edit is about.
type Subject struct {
	Name  string
	Drain bool // otherwise the subject is whether the replica is in the fleet
}

// Edit is an operator's latest change to a subject. Routers that have the same edits agree, in whatever order they came.
type Edit struct {
	Subject
	On bool  // the replica is drained if the subject is its drain, and otherwise added
	At int64 // Unix nanoseconds, and always later than the edit that it replaced

	// Role and Spec describe an added replica.
	Role config.Role
	Spec string
}

func (e Edit) compare(other Edit) int {
	if e.At != other.At || e == other { // Nearly all that a peer sends are equal to ours.
		return cmp.Compare(e.At, other.At)
	}
	return strings.Compare(fmt.Sprint(e), fmt.Sprint(other))
}

func (e Edit) expired(now time.Time) bool { return !e.On && now.Sub(time.Unix(0, e.At)) > undoneLife }

type editRecord struct {
	Edit
	backend config.Backend // from Spec
}

// editTable is guarded by Fleet.mu.
type editTable struct {
	bySubject map[Subject]*editRecord
	digest    uint64
}

func (t *editTable) drained(name string) bool {
	e := t.bySubject[Subject{name, true}]
	return e != nil && e.On
}

// write makes an edit of this router's own.
func (t *editTable) write(e editRecord) {
	e.At = time.Now().UnixNano()
	if t.bySubject[e.Subject] != nil {
		e.At = max(e.At, t.bySubject[e.Subject].At+1)
	}
	t.put(e)
}

func (t *editTable) setDrain(name string, on bool) {
	if on != t.drained(name) {
		t.write(editRecord{Subject: Subject{name, true}, On: on})
	}
}

// revoke undoes an addition with an edit that is equal on every router that makes it.
func (t *editTable) revoke(added *editRecord) {
	t.put(editRecord{Subject: added.Subject, At: added.At + 1})
}

func (t *editTable) put(e editRecord) {
	t.delete(e.Subject)
	t.bySubject[e.Subject] = &e
	t.digest ^= e.hash()
}

func (t *editTable) delete(subject Subject) {
	if old := t.bySubject[subject]; old != nil {
		t.digest ^= old.hash()
		delete(t.bySubject, subject)
	}
}

func (e Edit) hash() uint64 {
	return xxhash.Sum64(fmt.Appendf(nil, "%q %t %t %d %q %q", e.Name, e.Drain, e.On, e.At, e.Role, e.Spec))
}

func (t *editTable) oldestFirst() []*editRecord {
	return slices.SortedFunc(maps.Values(t.bySubject), func(a, b *editRecord) int { return a.compare(b.Edit) })
}

// additions lists the replicas that operators have added, oldest first.
func (t *editTable) additions() []*editRecord {
	return slices.DeleteFunc(t.oldestFirst(), func(e *editRecord) bool { return e.Drain || !e.On })
}

// prune forgets old edits that no replica needs.
func (t *editTable) prune(now time.Time, exists func(name string) bool) {
	for _, e := range t.oldestFirst() {
		if e.expired(now) || len(t.bySubject) > maxEdits && (!e.On || e.Drain && !exists(e.Name)) {
			t.delete(e.Subject)
		}
	}
}
