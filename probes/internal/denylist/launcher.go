package denylist

import (
	"context"
	"errors"
	"path/filepath"
	"time"

	"github.com/warmgate/warmgate/inference"
	"github.com/warmgate/warmgate/probes/internal/launch"
	"github.com/warmgate/warmgate/probes/internal/ledger"
	"github.com/warmgate/warmgate/probes/internal/models"
	"github.com/warmgate/warmgate/probes/internal/plan"
	"github.com/warmgate/warmgate/probes/internal/testbed"
)

const (
	// DefaultTaskType is that of every probe that is not run from the queue.
	DefaultTaskType = "text-generation"
	// TTL is how long a block lasts: about the time between two releases of an engine.
	TTL = 30 * 24 * time.Hour

	versionTimeout = 30 * time.Second
)

// Launcher is a source of engines that checks the denylist before a launch, and updates it with the result.
type Launcher struct {
	Source            testbed.Source
	Ledger            *ledger.Ledger
	Models            *models.Cache
	Connector         *testbed.Connector
	GPUType, TaskType string
	Dir               string // the plan's
	Ignore            bool   // launch in spite of a block
	Say               func(format string, args ...any)
}

func (l Launcher) key(e plan.Engine) ledger.BlockKey {
	return ledger.BlockKey{GPUType: l.GPUType, Framework: plan.Framework(e.Name), TaskType: l.TaskType}
}

// Current removes the blocks of an engine's earlier builds, and returns its remaining blocks on this GPU type.
func (l Launcher) Current(e plan.Engine) (Set, error) {
	build := buildOf(e, l.Dir)
	return l.keep(e, "its build has changed", func(b ledger.Block) bool { return b.Build == build })
}

// keep removes the engine's blocks, of any task type, for which holds is false, and returns the rest.
func (l Launcher) keep(e plan.Engine, why string, holds func(ledger.Block) bool) (Set, error) {
	return ledger.Read(l.Ledger, func(tx ledger.Tx) (Set, error) {
		all, err := tx.Blocks(time.Now())
		kept := Set{}
		for _, b := range all {
			switch {
			case b.GPUType != l.GPUType || b.Framework != plan.Framework(e.Name):
			case holds(b):
				kept[b.BlockKey] = b
			default:
				if _, err := tx.RemoveBlock(b.ID); err != nil {
					return nil, err
				}
				l.Say("lifted block %d, on %s with %s: %s", b.ID, b.Signature, b.Framework, why)
			}
		}
		return kept, err
	})
}

func (l Launcher) lookup(ctx context.Context, p plan.Profile) (models.Info, error) {
	return l.Models.Info(ctx, models.Name(p.Model, p.Revision, l.Dir))
}

// Start implements testbed.Source. The model is looked up only if there is a block to match, or one to add.
func (l Launcher) Start(ctx context.Context, d plan.Deployment, logDir string) (*launch.Fleet, error) {
	set, err := l.Current(d.Engine)
	if err != nil {
		return nil, err
	}
	var signatures []string
	if len(set) > 0 {
		info, err := l.lookup(ctx, d.Profile)
		if err != nil {
			return nil, err
		}
		signatures = Signatures(info.Facts, d.Profile.TrustRemoteCode)
	}
	if b, blocked := set.Find(l.key(d.Engine), signatures); blocked && !l.Ignore {
		return nil, &launch.Failure{Cause: launch.UnsupportedArchitecture, Detail: "not launched (see --ignore-blocks): " + Explain(b)}
	}
	fleet, err := l.Source.Start(ctx, d, logDir)
	var unrecorded error
	if failure, ok := errors.AsType[*launch.Failure](err); ok && failure.Cause == launch.UnsupportedArchitecture {
		unrecorded = l.addBlock(ctx, d, failure, logDir)
	} else if err == nil {
		unrecorded = l.succeeded(ctx, d, fleet, signatures)
	}
	if unrecorded != nil {
		l.Say("the blocks were not brought up to date: %s", unrecorded)
	}
	return fleet, err
}

func (l Launcher) addBlock(ctx context.Context, d plan.Deployment, failure *launch.Failure, logDir string) error {
	info, err := l.lookup(ctx, d.Profile)
	if err != nil {
		return err
	}
	now := time.Now()
	b := ledger.Block{BlockKey: l.key(d.Engine), Build: buildOf(d.Engine, l.Dir), Model: d.Profile.Model, Detail: failure.Detail, Learned: now, Expires: now.Add(TTL)}
	if b.Signature = failedSignature(info.Facts, d.Profile.TrustRemoteCode, failure.Detail); b.Signature == "" {
		l.Say("no block was learned from %s, whose config.json is unknown or does not name the architecture that was refused", d.Profile.Model)
		return nil
	}
	if b.Logs, err = filepath.Abs(logDir); err != nil {
		return err
	}
	l.Say("learned a block: %s on %s with %s", b.Signature, b.GPUType, b.Framework)
	return l.Ledger.AddBlock(b)
}

// succeeded removes the blocks that match the model, and all of the engine's blocks if its version is new.
func (l Launcher) succeeded(ctx context.Context, d plan.Deployment, fleet *launch.Fleet, signatures []string) error {
	ctx, cancel := context.WithTimeout(ctx, versionTimeout)
	defer cancel()
	if version := l.Connector.Control(fleet.Workers[0].Backend).About(ctx, inference.Engine(d.Engine.Kind)).Version; version != "" {
		framework := plan.Framework(d.Engine.Name)
		before, err := ledger.Read(l.Ledger, func(tx ledger.Tx) (string, error) { return tx.SwapVersion(l.GPUType, framework, version) })
		if err == nil && before != "" && before != version {
			_, err = l.keep(d.Engine, "its version is now "+version, func(ledger.Block) bool { return false })
		}
		if err != nil {
			return err
		}
	}
	_, err := l.keep(d.Engine, d.Profile.Model+" has launched", func(b ledger.Block) bool {
		_, its := Set{b.BlockKey: b}.Find(l.key(d.Engine), signatures)
		return !its
	})
	return err
}
