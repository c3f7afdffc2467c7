package launch

import (
	"cmp"
	"path/filepath"

	"github.com/warmgate/warmgate/internal/hub"
	"github.com/warmgate/warmgate/probes/internal/plan"
)

// tokenizer finds the tokenizer for the router, which could not find it alone: engines report neither their working
// folder nor their revision. Call it once the engines are up, when they have filled the hub's cache.
func (l *Launcher) tokenizer(p plan.Profile) string {
	name := cmp.Or(p.Tokenizer, p.Model)
	path := name
	if !filepath.IsAbs(path) {
		path = filepath.Join(l.Dir, path)
	}
	if local, err := filepath.Abs(path); err == nil && exists(local) {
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
