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
	// ttl is how long a block lasts: about the time between two releases of an engine.
	Life = 30 * 24 * time.Hour

	versionTimeout = 30 * time.Second
)

// Launcher is a source of engines that checks the denylist before a launch, and updates it with the result.
type Gate struct {
	Source            testbed.Source
	Ledger            *ledger.Ledger
	Library           *models.Library
	Reach             *testbed.Reach
	GPUType, TaskType string
	Dir               string // the plan's
	Ignore            bool   // launch in spite of a block
	Say               func(format string, args ...any)
}

func (g Gate) place(e plan.Engine) ledger.BlockKey {
	return ledger.BlockKey{GPUType: g.GPUType, Framework: plan.Framework(e.Name), TaskType: g.TaskType}
}

// Current removes the blocks of an engine's earlier builds, and returns its remaining blocks on this GPU type.
func (g Gate) Current(e plan.Engine) (Set, error) {
	build := buildOf(e, g.Dir)
	return g.keep(e, "its build has changed", func(b ledger.Block) bool { return b.Build == build })
}

// keep removes the engine's blocks, of any task type, for which holds is false, and returns the rest.
func (g Gate) keep(e plan.Engine, why string, holds func(ledger.Block) bool) (Set, error) {
	return ledger.Read(g.Ledger, func(tx ledger.Tx) (Set, error) {
		all, err := tx.Blocks(time.Now())
		kept := Set{}
		for _, b := range all {
			switch {
			case b.GPUType != g.GPUType || b.Framework != plan.Framework(e.Name):
			case holds(b):
				kept[b.BlockKey] = b
			default:
				if _, err := tx.Lift(b.ID); err != nil {
					return nil, err
				}
				g.Say("lifted block %d, on %s with %s: %s", b.ID, b.Signature, b.Framework, why)
			}
		}
		return kept, err
	})
}

func (g Gate) look(ctx context.Context, p plan.Profile) (models.Answer, error) {
	name := models.Name(p.Model, p.Revision, g.Dir)
	answers, err := g.Library.Look(ctx, name)
	return answers[name], err
}

// Start implements testbed.Source. The model is looked up only if there is a block to match, or one to add.
func (g Gate) Start(ctx context.Context, d plan.Deployment, logDir string) (*launch.Fleet, error) {
	set, err := g.Current(d.Engine)
	if err != nil {
		return nil, err
	}
	var signatures []string
	if len(set) > 0 {
		answer, err := g.look(ctx, d.Profile)
		if err != nil {
			return nil, err
		}
		signatures = Signatures(answer.Facts, d.Profile.TrustRemoteCode)
	}
	if b, blocked := set.Find(g.place(d.Engine), signatures); blocked && !g.Ignore {
		return nil, &launch.Failure{Cause: launch.UnsupportedArchitecture, Detail: "not launched (see --ignore-blocks): " + Explain(b)}
	}
	fleet, err := g.Source.Start(ctx, d, logDir)
	var unrecorded error
	if failure, ok := errors.AsType[*launch.Failure](err); ok && failure.Cause == launch.UnsupportedArchitecture {
		unrecorded = g.learn(ctx, d, failure, logDir)
	} else if err == nil {
		unrecorded = g.succeeded(ctx, d, fleet, signatures)
	}
	if unrecorded != nil {
		g.Say("the blocks were not brought up to date: %s", unrecorded)
	}
	return fleet, err
}

func (g Gate) learn(ctx context.Context, d plan.Deployment, failure *launch.Failure, logDir string) error {
	answer, err := g.look(ctx, d.Profile)
	if err != nil {
		return err
	}
	now := time.Now()
	b := ledger.Block{BlockKey: g.place(d.Engine), Build: buildOf(d.Engine, g.Dir), Model: d.Profile.Model, Detail: failure.Detail, Learned: now, Expires: now.Add(Life)}
	if b.Signature = blamed(answer.Facts, d.Profile.TrustRemoteCode, failure.Detail); b.Signature == "" {
		g.Say("no block was learned from %s, whose config.json is unknown or does not name the architecture that was refused", d.Profile.Model)
		return nil
	}
	if b.Logs, err = filepath.Abs(logDir); err != nil {
		return err
	}
	g.Say("learned a block: %s on %s with %s", b.Signature, b.GPUType, b.Framework)
	return g.Ledger.Transact(func(tx ledger.Tx) error { return tx.Learn(b) })
}

// succeeded removes the blocks that match the model, and all of the engine's blocks if its version is new.
func (g Gate) succeeded(ctx context.Context, d plan.Deployment, fleet *launch.Fleet, signatures []string) error {
	ctx, cancel := context.WithTimeout(ctx, versionTimeout)
	defer cancel()
	if version := g.Reach.Control(fleet.Workers[0].Backend).Version(ctx, inference.Engine(d.Engine.Kind)); version != "" {
		framework := plan.Framework(d.Engine.Name)
		before, err := ledger.Read(g.Ledger, func(tx ledger.Tx) (string, error) { return tx.SwapVersion(g.GPUType, framework, version) })
		if err == nil && before != "" && before != version {
			_, err = g.keep(d.Engine, "its version is now "+version, func(ledger.Block) bool { return false })
		}
		if err != nil {
			return err
		}
	}
	_, err := g.keep(d.Engine, d.Profile.Model+" has launched", func(b ledger.Block) bool {
		_, its := Set{b.BlockKey: b}.Find(g.place(d.Engine), signatures)
		return !its
	})
	return err
}
