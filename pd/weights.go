package pd

import (
	"regexp"
	"slices"
	"strings"
)

// Weights identifies the weights that an engine serves. No engine reports a checksum, so this goes by their names.
type Weights struct {
	Source   string // the hub id, folder or URL that they were loaded from
	Revision string // a commit, branch or tag on the hub
	Version  string // the label that an engine keeps for weights that are updated in place
	Format   string // their quantization and type, in the engine's own terms
	// Unread says that the engine failed to answer, so that they may be any.
	Unread bool

	// The owner and name are the parts of Source that stay the same wherever a host keeps the model.
	owner, name string
}

var (
	hubID = regexp.MustCompile(`^([\w-][\w.-]*)/([\w.-]+)$`)
	// hubSnapshot matches a folder of the Hugging Face cache.
	hubSnapshot = regexp.MustCompile(`(?:^|/)models--([\w.-]+?)--([\w.-]+)/snapshots/([0-9a-f]{40})$`)
	// commonFolder matches the names that trainers and deployments give to a folder whatever model it holds.
	commonFolder = regexp.MustCompile(`^((checkpoint|ckpt|(global[_-]?)?step|epoch|iter|v|version|model|weight|output|snapshot|final|latest|last|best|` +
		`current|main|merged|export|actor|hf|huggingface|fp|bf|int|awq|gptq)s?|[\d_.-])+$`)
)

// WeightsAt describes the weights at a hub id, folder or URL. A folder goes by its last name,
// and by its parent's too where that name is a common one such as "final" or "checkpoint-500".
func WeightsAt(source string) Weights {
	w := Weights{Source: source}
	path := strings.ToLower(strings.TrimRight(source, "/")) // The hub ignores case.
	if parts := hubSnapshot.FindStringSubmatch(path); parts != nil {
		w.owner, w.name, w.Revision = parts[1], parts[2], parts[3]
		return w
	}
	folders := strings.Split(path, "/")
	for i, folder := range slices.Backward(folders) {
		w.name = strings.Join(folders[i:], "/")
		if !commonFolder.MatchString(folder) {
			break
		}
	}
	if parts := hubID.FindStringSubmatch(path); parts != nil && parts[2] == w.name {
		w.owner = parts[1]
	}
	return w
}

// OnHub reports whether Source is a hub id, for which a revision can be asked.
func (w Weights) OnHub() bool { return hubID.MatchString(w.Source) }

// Same reports whether two engines of one kind serve the same weights, as far as both have told.
func (w *Weights) Same(other *Weights) bool {
	return !w.Unread && !other.Unread && !differ(w.name, other.name) && !differ(w.owner, other.owner) &&
		!differ(w.Revision, other.Revision) && !differ(w.Version, other.Version) && !differ(w.Format, other.Format)
}
