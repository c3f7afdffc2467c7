// Package denylist learns which architectures an engine cannot launch, so that no GPU time is spent finding out again.
package denylist

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/warmgate/warmgate/internal/hub"
	"github.com/warmgate/warmgate/probes/internal/ledger"
)

// The kinds of signature.
const (
	byModelType     = "model_type"
	byArchitectures = "architectures"
)

// Signatures returns the keys by which a model can be blocked. A model with remote code defines its own model type, so
// only its architectures count.
func Signatures(f hub.Facts, remoteCode bool) (all []string) {
	if f.ModelType != "" && !remoteCode {
		all = append(all, byModelType+":"+f.ModelType)
	}
	if len(f.Architectures) > 0 {
		signature := byArchitectures + ":" + strings.Join(slices.Sorted(slices.Values(f.Architectures)), "+")
		if remoteCode {
			signature += " with remote code" // With that code, an engine may run what it otherwise cannot.
		}
		all = append(all, signature)
	}
	return all
}

// namesRejected matches the errors that say which of config.json's names was refused.
var namesRejected = regexp.MustCompile("[Aa]rchitectures \\['|model type `")

// failedSignature is the narrowest signature that explains a failure, or "". A new class under a common model type,
// such as llama, must not block that whole type, so a type is blocked only if the engine names it as unknown.
func failedSignature(f hub.Facts, remoteCode bool, detail string) (signature string) {
	all := Signatures(f, remoteCode)
	switch {
	case len(all) == 0:
		return ""
	case strings.Contains(detail, "model type `"+f.ModelType+"`"):
		return all[0]
	case len(f.Architectures) == 0:
		return ""
	case namesRejected.MatchString(detail) && !slices.ContainsFunc(f.Architectures, func(name string) bool { return strings.Contains(detail, "'"+name+"'") }):
		return "" // It was a draft model, or the language model inside a wrapper that many others share.
	}
	return all[len(all)-1]
}

// Set is the blocks in force at one moment.
type Set map[ledger.BlockKey]ledger.Block

// Active returns the blocks that have not expired, and whose engine has not been reinstalled since.
func Active(tx ledger.Tx, now time.Time) (Set, error) {
	all, err := tx.Blocks(now)
	set := Set{}
	for _, b := range all {
		if !reinstalled(b.Build) {
			set[b.BlockKey] = b
		}
	}
	return set, err
}

// Find returns the block on any of the signatures, for the key's GPU type, framework and task type.
func (s Set) Find(at ledger.BlockKey, signatures []string) (ledger.Block, bool) {
	for _, at.Signature = range signatures {
		if b, blocked := s[at]; blocked {
			return b, true
		}
	}
	return ledger.Block{}, false
}

// Explain gives a block's evidence in a sentence.
func Explain(b ledger.Block) string {
	return fmt.Sprintf("block %d holds %s on %s with %s until %s, since %s failed with %q (logs in %s)",
		b.ID, b.Signature, b.GPUType, b.Framework, b.Expires.Format(time.DateOnly), b.Model, b.Detail, b.Logs)
}
