package fleet

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/warmgate/warmgate/internal/config"
)

// ErrExists is the error of adding a replica whose name or URL is taken.
var ErrExists = errors.New("already in the fleet")

// Add starts to watch a replica, which serves once it passes a check. Spec is what backend was parsed from.
func (f *Fleet) Add(backend config.Backend, spec string) (err error) {
	f.change(func() {
		if other := f.clashing(backend); other != nil {
			err = fmt.Errorf("%s at %s is %w", other.Name, other.URL(), ErrExists)
			return
		}
		f.edits.setDrain(backend.Name, false)
		if slices.Contains(f.listed[FromConfig], backend) {
			f.edits.write(editRecord{Subject: removalOf(backend)})
		} else {
			f.edits.write(editRecord{Name: backend.Name, On: true, Role: backend.Role, Spec: spec, backend: backend})
		}
		f.applyEdits()
	})
	return err
}

// Remove sends a replica nothing more, and forgets it once its requests have ended.
// One that the settings or a look-up list stays removed until Restore.
func (f *Fleet) Remove(name string) error {
	return f.edit(name, func(r *Replica) {
		f.remove(r)
		f.revokeAdditionsOf(r)
		f.edits.write(editRecord{Name: name})
		if r.source != FromAdmin {
			f.edits.write(editRecord{Subject: removalOf(r.Backend), On: true})
		}
	})
}

// Drain stops or resumes new requests to a replica. Those in flight go on, or keep moving if Empty was called before.
func (f *Fleet) Drain(name string, draining bool) error {
	return f.edit(name, func(*Replica) { f.edits.writeDrain(name, draining, f.edits.moving(name)) })
}

// Empty drains a replica, and has its running answers go on elsewhere until the drain is undone.
func (f *Fleet) Empty(name string) error {
	return f.edit(name, func(*Replica) { f.edits.writeDrain(name, true, true) })
}

func (f *Fleet) edit(name string, edit func(*Replica)) (err error) {
	f.change(func() {
		if r := f.find(name); r != nil {
			edit(r)
			f.applyEdits()
		} else {
			err = fmt.Errorf("no replica is named %q", name)
		}
	})
	return err
}

// Edits returns what operators have changed, here or on other routers.
func (f *Fleet) Edits() (edits []Edit) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, e := range f.edits.bySubject {
		edits = append(edits, e.Edit)
	}
	return edits
}

// OnEdit sets the function that is told of each later edit, from any router. It runs under the fleet's lock, so it must not wait.
func (f *Fleet) OnEdit(tell func(Edit)) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.edits.onEdit = tell
}

// EditsDigest is equal on routers that have the same edits. The router has been told of all that it covers.
func (f *Fleet) EditsDigest() uint64 {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.edits.digest
}

// Merge takes those of another router's edits, or of an earlier run's, that are newer. The error tells of the ones that it cannot read.
func (f *Fleet) Merge(edits []Edit) (err error) {
	f.change(func() {
		for _, e := range edits {
			if !f.edits.isNewer(e) {
				continue
			}
			record := editRecord{Edit: e}
			switch r := f.find(e.Name); {
			case e.Drain:
			case e.On:
				var fault error
				if record.backend, fault = config.ParseReplica(e.Role, e.Spec); fault != nil {
					err = fmt.Errorf("replica %.200q: %w", e.Name, fault)
					continue
				}
			case r != nil && r.source != FromAdmin && r.added.UnixNano() < e.At:
				// The other router has removed a replica that this one lists. One that was listed since then stays.
				if removal := (Edit{Subject: removalOf(r.Backend), On: true, At: e.At}); f.edits.isNewer(removal) {
					f.edits.put(editRecord{Edit: removal})
				}
			}
			f.edits.put(record)
		}
		f.applyEdits()
	})
	return err
}

// applyEdits starts and removes replicas as the edits say. One that the settings or a look-up also list stays theirs.
func (f *Fleet) applyEdits() {
	f.edits.prune(time.Now(), f.subjectsInUse())
	f.applyRemovals()
	var added []config.Backend
	taken := map[string]bool{}
	for _, e := range slices.Backward(f.edits.additions()) {
		switch {
		case taken[e.backend.URL()]: // Two routers added it, under different names.
			f.edits.revoke(e)
		case f.listedClash(e.backend) == nil:
			added = append(added, e.backend)
		}
		taken[e.backend.URL()] = true
	}
	slices.Reverse(added)
	f.sync(FromAdmin, added)
}

// subjectsInUse has the drain of each replica, and the removal of each one that is listed.
func (f *Fleet) subjectsInUse() map[Subject]bool {
	inUse := map[Subject]bool{}
	for _, r := range f.replicas {
		inUse[Subject{r.Name, true}] = true
		inUse[moveOf(r.Name)] = true
	}
	for _, backend := range f.listings {
		inUse[removalOf(backend)] = true
	}
	return inUse
}

// revokeAdditionsOf keeps a replica that was both added and listed from coming back once it has gone.
func (f *Fleet) revokeAdditionsOf(gone *Replica) {
	for _, e := range f.edits.bySubject {
		if !e.Drain && e.On && gone.clashesWith(e.backend) && f.clashing(e.backend) == nil {
			f.edits.revoke(e)
		}
	}
}
