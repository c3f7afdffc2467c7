package queue

import (
	"strings"

	"github.com/warmgate/warmgate/probes/internal/ledger"
	"github.com/warmgate/warmgate/probes/result"
)

// cleanupReport builds a prune's report.
type cleanupReport struct {
	*result.Cleanup
	ruleInputs
	accountIndex map[string]int
}

func newCleanupReport(k ruleInputs, accounts []ledger.Account) cleanupReport {
	a := cleanupReport{ruleInputs: k, accountIndex: map[string]int{}, Cleanup: &result.Cleanup{
		Schema: result.CleanupSchema, Accounts: len(accounts), UniqueModels: len(k.models), BlockCount: len(k.blocks),
		AgeMode: "admission_only", AgeSkipped: result.AgeSkipped{CleanupDisabled: true, Reason: "admission_only"},
		Catalog: map[string][]string{}, ConfigErrors: map[string]string{}, SizeErrors: map[string]string{}, AgeErrors: map[string]string{},
	}}
	for i, account := range accounts {
		a.accountIndex[account.Name] = i
		a.AccountNames = append(a.AccountNames, account.Name)
		a.Limits = append(a.Limits, account.MaxActive)
		a.OldLimits = append(a.OldLimits, account.MaxActive-account.Reserved)
		a.RecentDays = max(a.RecentDays, account.RecentDays)
		a.ReservedSlots = max(a.ReservedSlots, account.Reserved)
	}
	for name, model := range k.models {
		note := func(known bool, count *int, errs map[string]string) {
			if known {
				*count++
			} else if model.Err != nil {
				errs[name] = model.Err.Error()
			}
		}
		note(model.Known(), &a.ConfigsKnown, a.ConfigErrors)
		if model.Known() {
			note(model.WeightBytes > 0, &a.SizesKnown, a.SizeErrors)
			note(!model.Created.IsZero(), &a.AgesKnown, a.AgeErrors)
		}
	}
	return a
}

// count adds a task to one counter of each rule, and reports whether it should be cancelled.
func (a cleanupReport) count(t Task, r decision) (pruned result.PrunedTask, cancel bool) {
	a.ActiveScanned++
	if t.Framework == "" {
		a.ArchitectureSkipped.FrameworkOpen++
	}
	if allowed := a.catalog.Frameworks(t.GPUType, t.TaskType); allowed != nil {
		a.Catalog[t.GPUType+"|"+t.TaskType] = allowed
	}
	cancel = t.State == ledger.Waiting && len(r.reasons()) > 0
	if cancel {
		pruned = a.describe(t, r)
	}
	spared, memory := &a.ArchitectureSkipped, &a.MemorySkipped
	if r.blockStatus == blocked && cancel {
		a.IncompatibleCount++
		a.IncompatibleTasks = append(a.IncompatibleTasks, pruned)
	} else {
		*[...]*int{
			unblocked: &spared.NoMatchingBlock, unknownArchitecture: &spared.ArchitectureUnknown, unknownCatalog: &spared.CatalogUnknown,
			partlyBlocked: &spared.PartiallyBlocked, blocked: &spared.RunningProtected,
		}[r.blockStatus]++
	}
	if r.fit == tooLarge && cancel {
		a.OOMCount++
		a.OOMTasks = append(a.OOMTasks, pruned)
	} else {
		*[...]*int{fits: &memory.Fits, unknownMemory: &memory.CapacityUnknown, unknownSize: &memory.SizeUnknown, tooLarge: &memory.RunningProtected}[r.fit]++
	}
	if r.notAllowed && cancel {
		a.NotAllowedCount++
		a.NotAllowedTasks = append(a.NotAllowedTasks, pruned)
	}
	return pruned, cancel
}

func (a cleanupReport) describe(t Task, r decision) result.PrunedTask {
	p := result.PrunedTask{
		TaskID: t.ID, AccountIndex: a.accountIndex[t.Account], ModelID: t.Model, GPUType: t.GPUType, Framework: t.Framework, TaskType: t.TaskType,
		Status: string(t.State), Reason: r.reasons()[0], Reasons: r.reasons(), Detail: strings.Join(r.details, "; "),
	}
	if r.blockStatus == blocked {
		p.Frameworks = r.frameworks
		p.Signatures = r.signatures
		p.Signature = r.block.Signature
		p.EvidenceCount, p.BlockExpires = r.block.Failures, r.block.Expires
		p.MatchType, _, _ = strings.Cut(p.Signature, ":")
		if t.Framework != "" {
			p.MatchScope = "exact_framework"
		} else {
			p.MatchScope = "all_catalog_frameworks"
		}
	}
	return p
}
