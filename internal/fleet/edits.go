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
	// MaxEdits bounds the edits kept for replicas that are gone.
	MaxEdits = 8192
	// settledAfter is the age at which an edit that undoes another no longer counts in the digest, since some
	// releases forget it then. The table keeps it, and a join passes it on, to overrule a router that returns with older edits.
	settledAfter = 24 * time.Hour
)

// Subject is what an edit is about.
type Subject struct {
	Name  string
	Drain bool // otherwise the subject is whether the replica is in the fleet
}

// removalOf is the subject of whether a listed replica is removed. That is kept as a drain of its name and URL
// together, because a new engine may be given either one. No replica has such a name, since it holds a space.
func removalOf(b config.Backend) Subject { return Subject{b.Name + " " + b.URL(), true} }

// moveOf is the subject of whether a replica's drain moves its answers. It too is kept as the drain of a name that no replica
// has, so that a router that cannot move them still passes it on. It holds only for the drain that has the same time.
func moveOf(name string) Subject { return Subject{name + " move", true} }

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

type editRecord struct {
	Edit
	backend config.Backend // from Spec
	settled bool           // it is left out of the digest
}

// editTable is guarded by Fleet.mu.
type editTable struct {
	bySubject map[Subject]*editRecord
	digest    uint64
	onEdit    func(Edit) // may be nil
}

func (t *editTable) isOn(subject Subject) bool {
	e := t.bySubject[subject]
	return e != nil && e.On
}

func (t *editTable) drained(name string) bool { return t.isOn(Subject{name, true}) }

func (t *editTable) moving(name string) bool {
	return t.drained(name) && t.isOn(moveOf(name)) && t.bySubject[moveOf(name)].At == t.bySubject[Subject{name, true}].At
}

func (t *editTable) removed(b config.Backend) bool { return t.isOn(removalOf(b)) }

// isNewer reports whether e overrules what the table has for its subject.
func (t *editTable) isNewer(e Edit) bool {
	mine := t.bySubject[e.Subject]
	return mine == nil || mine.compare(e) < 0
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

// writeDrain writes its edit even if that changes nothing here, since it must overrule a router that is cut off.
func (t *editTable) writeDrain(name string, on, move bool) {
	drain := Subject{name, true}
	t.write(editRecord{Subject: drain, On: on})
	if on && move {
		t.put(editRecord{Subject: moveOf(name), On: true, At: t.bySubject[drain].At})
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
	if t.onEdit != nil {
		t.onEdit(e.Edit)
	}
}

func (t *editTable) delete(subject Subject) {
	if old := t.bySubject[subject]; old != nil {
		t.settle(old)
		delete(t.bySubject, subject)
	}
}

func (t *editTable) settle(e *editRecord) {
	if !e.settled {
		e.settled = true
		t.digest ^= e.hash()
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

// prune settles old edits, and keeps the table within MaxEdits by forgetting the oldest that no replica needs.
func (t *editTable) prune(now time.Time, needed map[Subject]bool) {
	for _, e := range t.oldestFirst() {
		switch {
		case len(t.bySubject) > MaxEdits && (!e.On || e.Drain && !needed[e.Subject]):
			t.delete(e.Subject)
		case !e.On && now.Sub(time.Unix(0, e.At)) > settledAfter:
			t.settle(e)
		}
	}
}
