package queue

import (
	"fmt"
	"slices"
	"strings"

	"github.com/warmgate/warmgate/probes/internal/denylist"
	"github.com/warmgate/warmgate/probes/internal/launch"
	"github.com/warmgate/warmgate/probes/internal/ledger"
	"github.com/warmgate/warmgate/probes/internal/models"
	"github.com/warmgate/warmgate/probes/internal/plan"
	"github.com/warmgate/warmgate/probes/result"
)

// ruleInputs is all that the pruning rules use. A task is kept wherever something is unknown.
type ruleInputs struct {
	blocks  denylist.Set
	catalog plan.Catalog
	host    launch.Host
	models  map[string]models.Info
}

// blockStatus is whether the denylist blocks a task.
type blockStatus int

const (
	unblocked blockStatus = iota
	unknownArchitecture
	unknownCatalog
	partlyBlocked
	blocked
)

// fit is whether a task's model fits its GPUs.
type fit int

const (
	fits fit = iota
	unknownMemory
	unknownSize
	tooLarge
)

// decision is what the pruning rules say about one task.
type decision struct {
	blockStatus blockStatus
	fit         fit
	notAllowed  bool

	frameworks, signatures []string
	block                  Block // of those that matched, the first to expire
	details                []string
}

func (k ruleInputs) decide(t Task) (r decision) {
	model := k.models[lookupName(t)]
	allowed := k.catalog.Frameworks(t.GPUType, t.TaskType)
	r.frameworks = allowed
	r.signatures = denylist.Signatures(model.Facts, t.RemoteCode)
	if t.Framework != "" {
		r.frameworks = []string{t.Framework}
	}
	matched := 0
	for _, framework := range r.frameworks {
		if b, found := k.blocks.Find(blockKey(t, framework), r.signatures); found {
			matched++
			if matched == 1 || b.Expires.Before(r.block.Expires) {
				r.block = b
			}
		}
	}
	switch {
	case !model.Known():
		r.blockStatus = unknownArchitecture
	case len(r.frameworks) == 0:
		r.blockStatus = unknownCatalog
	case matched == len(r.frameworks):
		r.blockStatus = blocked
		r.details = append(r.details, denylist.Explain(r.block))
	case matched > 0:
		r.blockStatus = partlyBlocked
	}

	memory := k.catalog[t.GPUType].MemoryBytes
	if memory == 0 && t.GPUType == k.host.GPUType {
		memory = k.host.MemoryBytes
	}
	switch {
	case memory == 0:
		r.fit = unknownMemory
	case model.WeightBytes == 0:
		r.fit = unknownSize
	case model.WeightBytes/int64(t.TensorParallel) > memory:
		r.fit = tooLarge
		r.details = append(r.details, fmt.Sprintf("its weights take %.1f GiB, and %d × %s have %.1f GiB",
			float64(model.WeightBytes)/(1<<30), t.TensorParallel, t.GPUType, float64(memory)*float64(t.TensorParallel)/(1<<30)))
	}

	r.notAllowed = t.Framework != "" && allowed != nil && !slices.Contains(allowed, t.Framework)
	if r.notAllowed {
		r.details = append(r.details, fmt.Sprintf("the catalog allows only %s on %s", strings.Join(allowed, ", "), t.GPUType))
	}
	return r
}

func blockKey(t Task, framework string) ledger.BlockKey {
	return ledger.BlockKey{GPUType: t.GPUType, Framework: framework, TaskType: t.TaskType}
}

// reasons are those for which a waiting task is cancelled, if there are any.
func (r decision) reasons() (reasons []string) {
	if r.blockStatus == blocked {
		reasons = append(reasons, result.ReasonBlocked)
	}
	if r.fit == tooLarge {
		reasons = append(reasons, result.ReasonTooLarge)
	}
	if r.notAllowed {
		reasons = append(reasons, result.ReasonNotAllowed)
	}
	return reasons
}

var statusByReason = map[string]string{
	result.ReasonBlocked: "BLOCKED_UNSUPPORTED_ARCHITECTURE", result.ReasonTooLarge: "BLOCKED_OUT_OF_MEMORY", result.ReasonNotAllowed: "BLOCKED_FRAMEWORK",
}

// cancelled returns t as cancelled for the decision's reasons.
func (r decision) cancelled(t Task) Task {
	t.State, t.Status, t.Reason = ledger.Cancelled, statusByReason[r.reasons()[0]], strings.Join(r.details, "; ")
	return t
}
