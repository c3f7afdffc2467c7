package fleet

import (
	"fmt"
	"maps"
	"slices"

	"github.com/warmgate/warmgate/internal/config"
)

// Removed describes a replica that the settings or a look-up list, but that an operator has removed.
type Removed struct {
	Name   string      `json:"name"`
	URL    string      `json:"url"`
	Role   config.Role `json:"role"`
	Source Source      `json:"source"`
}

// Removed lists the replicas that Restore can bring back.
func (f *Fleet) Removed() []Removed {
	f.mu.Lock()
	defer f.mu.Unlock()
	all := []Removed{}
	for source, backend := range f.listings {
		if f.edits.removed(backend) {
			all = append(all, Removed{Name: backend.Name, URL: backend.URL(), Role: backend.Role, Source: source})
		}
	}
	return all
}

// Restore undoes the removal of a replica that the settings or a look-up list. It then takes the place of any
// replica that an operator has added with its name or URL.
func (f *Fleet) Restore(name string) (err error) {
	f.change(func() {
		if f.find(name) == nil {
			err = fmt.Errorf("no replica is named %q", name)
		}
		for _, backend := range f.listings {
			if backend.Name == name {
				f.edits.write(editRecord{Subject: removalOf(backend)})
				err = nil
			}
		}
		f.applyEdits()
	})
	return err
}

// listings yields all that the settings and the look-ups list, in a fixed order.
func (f *Fleet) listings(yield func(Source, config.Backend) bool) {
	for _, source := range slices.Sorted(maps.Keys(f.listed)) {
		for _, backend := range f.listed[source] {
			if !yield(source, backend) {
				return
			}
		}
	}
}

// applyRemovals stops the listed replicas that operators have removed, and starts those that they have restored.
func (f *Fleet) applyRemovals() {
	for _, r := range f.replicas {
		if !r.leaving && r.source != FromAdmin && f.edits.removed(r.Backend) {
			f.remove(r)
		}
	}
	for source, backend := range f.listings {
		if e := f.edits.bySubject[removalOf(backend)]; e != nil && !e.On && f.listedClash(backend) == nil {
			f.add(backend, source, nil)
		}
	}
}

// listedClash returns a replica of the settings or of a look-up that has backend's name or URL, or nil.
func (f *Fleet) listedClash(backend config.Backend) *Replica {
	return f.first(func(r *Replica) bool { return r.source != FromAdmin && r.clashesWith(backend) })
}

// forgetRemovals ends the removal and the drain of each replica that a list has dropped, so that listing it again brings it back.
func (f *Fleet) forgetRemovals(before, after []config.Backend) {
	for _, backend := range before {
		same := func(other config.Backend) bool { return removalOf(other) == removalOf(backend) }
		if !f.edits.removed(backend) || slices.ContainsFunc(after, same) {
			continue
		}
		f.edits.write(editRecord{Subject: removalOf(backend)})
		if f.find(backend.Name) == nil {
			f.edits.setDrain(backend.Name, false)
		}
	}
}
