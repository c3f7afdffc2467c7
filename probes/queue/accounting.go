package queue

import (
	"strings"

	"github.com/warmgate/warmgate/probes/internal/ledger"
	"github.com/warmgate/warmgate/probes/result"
)

// accounting is a prune's report as it grows.
type accounting struct {
	*result.Cleanup
	knowledge
	accountIndex map[string]int
}

func newAccounting(k knowledge, accounts []ledger.Account) accounting {
	a := accounting{knowledge: k, accountIndex: map[string]int{}, Cleanup: &result.Cleanup{
		Schema: result.CleanupSchema, Accounts: len(accounts), UniqueModels: len(k.models), BlockCount: len(k.blocks),
		AgeMode: "admission_only", AgeSkipped: result.AgeSkipped{CleanupDisabled: true, Reason: "admission_only"},
		Catalog: map[string][]string{}, ConfigErrors: map[string]string{}, SizeErrors: map[string]string{}, AgeErrors: map[string]string{},
	}}
	for i, account := range accounts {
		a.accountIndex[account.Name], a.AccountNames = i, append(a.AccountNames, account.Name)
		a.Limits, a.OldLimits = append(a.Limits, account.MostActive), append(a.OldLimits, account.MostActive-account.Reserved)
		a.RecentDays, a.ReservedSlots = max(a.RecentDays, account.RecentDays), max(a.ReservedSlots, account.Reserved)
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

// count puts a task under one heading of each rule, and reports whether it should be cancelled.
func (a accounting) count(t Task, r ruling) (pruned result.PrunedTask, cancel bool) {
	a.ActiveScanned++
	if t.Framework == "" {
		a.ArchitectureSkipped.FrameworkOpen++
	}
	if allowed := a.catalog.Frameworks(t.GPUType, t.TaskType); allowed != nil {
		a.Catalog[t.GPUType+"|"+t.TaskType] = allowed
	}
	if cancel = t.State == ledger.Waiting && len(r.reasons()) > 0; cancel {
		pruned = a.describe(t, r)
	}
	spared, memory := &a.ArchitectureSkipped, &a.MemorySkipped
	if r.standing == blocked && cancel {
		a.IncompatibleCount, a.IncompatibleTasks = a.IncompatibleCount+1, append(a.IncompatibleTasks, pruned)
	} else {
		*[...]*int{
			unblocked: &spared.NoMatchingBlock, unknownArchitecture: &spared.ArchitectureUnknown, unknownCatalog: &spared.CatalogUnknown,
			partlyBlocked: &spared.PartiallyBlocked, blocked: &spared.RunningProtected,
		}[r.standing]++
	}
	if r.fit == tooLarge && cancel {
		a.OOMCount, a.OOMTasks = a.OOMCount+1, append(a.OOMTasks, pruned)
	} else {
		*[...]*int{fits: &memory.Fits, unknownMemory: &memory.CapacityUnknown, unknownSize: &memory.SizeUnknown, tooLarge: &memory.RunningProtected}[r.fit]++
	}
	if r.notAllowed && cancel {
		a.NotAllowedCount, a.NotAllowedTasks = a.NotAllowedCount+1, append(a.NotAllowedTasks, pruned)
	}
	return pruned, cancel
}

func (a accounting) describe(t Task, r ruling) result.PrunedTask {
	p := result.PrunedTask{
		TaskID: t.ID, AccountIndex: a.accountIndex[t.Account], ModelID: t.Model, GPUType: t.GPUType, Framework: t.Framework, TaskType: t.TaskType,
		Status: string(t.State), Reason: r.reasons()[0], Reasons: r.reasons(), Detail: strings.Join(r.details, "; "),
	}
	if r.standing == blocked {
		p.Frameworks, p.Signatures, p.Signature = r.frameworks, r.signatures, r.block.Signature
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
