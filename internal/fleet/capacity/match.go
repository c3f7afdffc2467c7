package capacity

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/warmgate/warmgate/internal/config"
	"github.com/warmgate/warmgate/probes/result"
)

// Replica is what an engine says of itself.
type Replica struct {
	URL             string
	Role            config.Role
	Engine, Version string
	Model, Source   string // its name, and the hub id or folder
	Settings        map[string]any
}

// Limits are those that hold for one replica. Zero is no limit.
type Limits struct {
	Context  int `json:"context"`
	InFlight int `json:"in_flight"`
	// Refused names a result of each kind that it got no limit from, and says why.
	Refused []string `json:"refused"`
}

// A result does not hold where one of these is known to differ.
var (
	speedSettings = []string{"revision", "tp_size", "dp_size", "pp_size", "quantization", "kv_cache_dtype", "speculative_algorithm"}
	sizeSettings  = append([]string{"context_length", "mem_fraction_static", "max_running_requests"}, speedSettings...)
)

// For takes the results measured at r's own address if there are any, and of several the lowest.
func (b *Book) For(r Replica) (l Limits) {
	pick := func(entries []entry, mismatch func(result.Subject) string) (limit int) {
		own, refusal := false, ""
		for _, e := range entries {
			atURL := slices.Contains(e.subject.URLs, r.URL)
			switch why := cmp.Or(r.otherEngine(e.subject), mismatch(e.subject)); {
			case why != "":
				if refusal == "" || r.serves(e.subject) { // That is the nearer miss.
					refusal = e.file + ": " + why
				}
			case limit == 0 || atURL && !own || atURL == own && e.limit < limit:
				limit, own = e.limit, atURL
			}
		}
		if limit == 0 && refusal != "" {
			l.Refused = append(l.Refused, refusal)
		}
		return limit
	}
	l.Context = pick(b.contexts, func(s result.Subject) string { return r.otherSettings(s, sizeSettings) })
	if r.Role == config.Prefill {
		return l // A request holds a decoder for as long as it runs, so decoders limit the fleet.
	}
	l.InFlight = pick(b.loads, func(s result.Subject) string {
		if (s.Topology == "pd") != (r.Role == config.Decode) {
			return "it was measured on a " + cmp.Or(s.Topology, "converged") + " fleet"
		}
		return r.otherSettings(s, speedSettings)
	})
	return l
}

func (r Replica) serves(s result.Subject) bool {
	// A folder may differ between hosts for one model; a hub id may not.
	onHub := func(name string) bool { return strings.Count(name, "/") == 1 && !strings.ContainsAny(name[:1], "./") }
	if theirs, ours := cmp.Or(s.Source, s.Model), cmp.Or(r.Source, r.Model); onHub(theirs) && onHub(ours) || theirs == ours {
		return theirs == ours
	}
	return s.Model == r.Model || s.Source == r.Model
}

func (r Replica) otherEngine(s result.Subject) string {
	switch {
	case !r.serves(s):
		return fmt.Sprintf("it was measured on the model %q, not %q", cmp.Or(s.Source, s.Model), cmp.Or(r.Source, r.Model))
	case s.EngineVersion == "" || r.Version == "":
		return "the engine's version is unknown"
	case s.Engine != r.Engine || s.EngineVersion != r.Version:
		return fmt.Sprintf("it was measured on %s %s, not %s %s", s.Engine, s.EngineVersion, r.Engine, r.Version)
	}
	return ""
}

func (r Replica) otherSettings(s result.Subject, names []string) string {
	for _, name := range names {
		theirs, measured := s.Settings[name]
		if ours, told := r.Settings[name]; measured && told && text(theirs) != text(ours) {
			return fmt.Sprintf("it was measured with %s %s, not %s", name, text(theirs), text(ours))
		}
	}
	return ""
}

// text writes a large number out, where fmt would give an exponent.
func text(setting any) string {
	if n, ok := setting.(float64); ok {
		return strconv.FormatFloat(n, 'f', -1, 64)
	}
	return fmt.Sprint(setting)
}
