package launch

import (
	"cmp"
	"path/filepath"

	"github.com/warmgate/warmgate/internal/hub"
	"github.com/warmgate/warmgate/probes/internal/plan"
)

// tokenizer is asked once the engines are up, when they have filled the hub's cache. The router could not
// find it alone: engines tell neither their working folder nor their revision.
func (l *Launcher) tokenizer(p plan.Profile) string {
	name := cmp.Or(p.Tokenizer, p.Model)
	if local, err := filepath.Abs(l.path(name)); err == nil && exists(local) {
		name = local
	} else if p.Tokenizer == "" && p.Revision != "" {
		name += "@" + p.Revision
	}
	dir, err := hub.Find(name)
	if err != nil && p.Tokenizer != "" {
		return name // The router fetches it, or says what is wrong with it.
	}
	return dir
}
