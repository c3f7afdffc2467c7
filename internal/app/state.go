package app

import (
	"fmt"
	"iter"
	"net"
	"strings"
	"time"

	"github.com/warmgate/warmgate/internal/config"
	"github.com/warmgate/warmgate/internal/fleet"
	"github.com/warmgate/warmgate/internal/state"
	"github.com/warmgate/warmgate/routing"
)

// The JSON of the saved types is the format of the state folder. It may gain fields, but those that it has must not change.

type savedEdit struct {
	Name  string      `json:"name"`
	Drain bool        `json:"drain"`
	On    bool        `json:"on"`
	At    int64       `json:"at"`
	Role  config.Role `json:"role,omitempty"`
	Spec  string      `json:"spec,omitempty"`
}

type savedResponse struct {
	ID    string `json:"id"`
	URL   string `json:"url"`
	Model string `json:"model"`
	Key   string `json:"owner,omitempty"` // the key's name, never its secret
	Made  int64  `json:"made"`
	Used  int64  `json:"used"`
}

func editToSaved(e fleet.Edit) savedEdit {
	return savedEdit{Name: e.Name, Drain: e.Drain, On: e.On, At: e.At, Role: e.Role, Spec: e.Spec}
}

func (s savedEdit) edit() fleet.Edit {
	return fleet.Edit{Name: s.Name, Drain: s.Drain, On: s.On, At: s.At, Role: s.Role, Spec: s.Spec}
}

// openState takes the state folder, if the router is to have one. A port that the system picks has no default
// folder, since no later router would find it.
func (r *Router) openState(cfg config.Config) (err error) {
	anyPort := strings.HasSuffix(strings.TrimRight(cfg.Listen, "0"), ":")
	if !r.options.KeepState || cfg.StateDir == "" && anyPort {
		return nil
	}
	if r.state, err = state.Open(cfg.StateDir, r.proxyListener.Addr().(*net.TCPAddr).AddrPort(), r.log); err != nil {
		return ListenError{fmt.Errorf("--state-dir: %w", err)}
	}
	return nil
}

// loadState restores what the folder holds, and has later changes saved there. It follows the settings, so that a
// saved addition does not displace a listed replica, even for a moment.
func (r *Router) loadState(cfg config.Config) {
	if r.state == nil {
		return
	}
	began := time.Now()
	r.edits = state.Keep(r.state, state.Table[savedEdit]{Name: "edits", Limit: fleet.MaxEdits, Durable: true, Load: r.loadEdits, All: r.allEdits})
	r.fleet.OnEdit(func(e fleet.Edit) { r.edits.Append(editToSaved(e)) })
	responses := state.Table[savedResponse]{Name: "responses", Limit: cfg.MaxResponses, Load: r.loadResponses, All: r.allResponses}
	r.routing.SetResponseJournal(responseJournal{state.Keep(r.state, responses)})
	r.metrics.ExportStateFolder(func() bool { return r.state.Err() == nil })
	if r.state.Err() == nil {
		r.log.Info("state loaded", "folder", r.state.Path(), "took", time.Since(began).Round(time.Millisecond))
	}
}

func (r *Router) closeState() {
	if r.state != nil {
		r.state.Close()
	}
}

// loadEdits merges all at once, or a replica that was added and then removed would start in between.
func (r *Router) loadEdits(saved iter.Seq[savedEdit]) {
	var edits []fleet.Edit
	for s := range saved {
		edits = append(edits, s.edit())
	}
	if err := r.fleet.Merge(edits); err != nil {
		r.log.Warn("a saved replica cannot be added", "error", err)
	}
}

func (r *Router) allEdits(yield func(savedEdit) bool) {
	for _, e := range r.fleet.Edits() {
		if !yield(editToSaved(e)) {
			return
		}
	}
}

func (r *Router) loadResponses(saved iter.Seq[savedResponse]) {
	for s := range saved {
		r.routing.Apply(routing.Delta{Responses: []routing.StoredResponse{routing.StoredResponse(s)}})
	}
}

func (r *Router) allResponses(yield func(savedResponse) bool) {
	for batch := range r.routing.StoredResponses() {
		for _, s := range batch {
			if !yield(savedResponse(s)) {
				return
			}
		}
	}
}

// responseJournal implements routing.ResponseJournal.
type responseJournal struct{ *state.Journal[savedResponse] }

func (j responseJournal) Append(s routing.StoredResponse) { j.Journal.Append(savedResponse(s)) }

// Flush lets a reply go on even if its id cannot be saved. The log and the status say why.
func (j responseJournal) Flush() { _ = j.Journal.Flush() }

// SaveEdits returns once operators' edits so far would outlast a restart, or says why they would not.
func (r *Router) SaveEdits() error {
	if r.edits == nil {
		return nil
	}
	return r.edits.Flush()
}

// stateStatus returns the state folder, and why changes are not being saved there. Each is empty if there is none.
func (r *Router) stateStatus() (folder, failure string) {
	if r.state == nil {
		return "", ""
	}
	if err := r.state.Err(); err != nil {
		failure = err.Error()
	}
	return r.state.Path(), failure
}
