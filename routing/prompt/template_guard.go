package prompt

import (
	"context"
	"fmt"
	"maps"
	"runtime"
	"time"

	"github.com/ardanlabs/jinja"
)

// The limits of one rendering. A message takes about five steps.
const (
	maxSteps    = 1 << 18
	maxDuration = 2 * time.Second // for steps that are few but slow
	maxFrames   = 4096            // of the goroutine's stack: some 400 nested macros
	maxMade     = 32 * maxText    // bytes of all the strings that it assigns or captures
	checkEvery  = 16              // steps between the checks that cost more than a comparison
)

// stopError carries the guard's verdict through the library, apart from the library's own errors.
type stopError struct{ error }

func runaway(how string) error { return stopError{fmt.Errorf("%w: %s", ErrRunaway, how)} }

// guard is called by a rewritten template as it runs. It stops one that runs away, and takes the output.
type guard struct {
	ctx     context.Context
	started time.Time
	out     []byte

	steps, entries, made int
	namespaces           map[*jinja.Dict]bool // the only values that may be changed
}

type keywords = map[string]jinja.Value

// nothing prints as nothing, and is false.
var nothing = jinja.NewString("")

func (g *guard) install(variables map[string]jinja.Value) {
	define := func(name string, f function) {
		variables[name] = jinja.NewCallable(name, f)
	}
	define("__step", g.step)
	define("__loop", g.loop)
	define("__enter", g.enter)
	define("__keep", g.keep)
	define("__store", g.store)
	define("__write", g.write)
	define("__text", g.text)
	define("namespace", g.namespace)
	maps.Copy(variables, functions)
}

// admit counts a step, and checks the values that it is about to name or print.
func (g *guard) admit(values ...jinja.Value) error {
	for _, value := range values {
		if weigh(value) > maxWeight {
			return runaway("a value is too large, or holds itself")
		}
	}
	g.steps++
	switch {
	case g.steps%checkEvery != 0:
		return nil
	case g.steps > maxSteps:
		return runaway("it took too many steps")
	case g.ctx.Err() != nil:
		return stopError{g.ctx.Err()}
	case time.Since(g.started) > maxDuration:
		return runaway("it took too long")
	}
	return nil
}

// charge counts a string that the template may have made and may hold on to.
func (g *guard) charge(value jinja.Value) error {
	if value.IsString() {
		g.made += len(value.AsString())
		if g.made > maxMade {
			return runaway("it made too much text")
		}
	}
	return nil
}

// step starts each turn of a loop.
func (g *guard) step([]jinja.Value, keywords) (jinja.Value, error) { return nothing, g.admit() }

// loop is given what a loop is about to run over, and whether that only names a value that was weighed before.
func (g *guard) loop(args []jinja.Value, _ keywords) (jinja.Value, error) {
	if args[0].IsString() && len(args[0].AsString()) > maxSteps { // The library would list its characters first.
		return nothing, runaway("it took too many steps")
	}
	if args[1].IsTruthy() {
		return args[0], g.admit()
	}
	return args[0], g.admit(args[0])
}

// enter starts each body that may be reached from within itself. Go cannot recover from a stack overflow.
func (g *guard) enter(args []jinja.Value, _ keywords) (jinja.Value, error) {
	var frame [1]uintptr
	g.entries++
	if g.entries%checkEvery == 0 && runtime.Callers(maxFrames, frame[:]) > 0 {
		return nothing, runaway("it recursed too deeply")
	}
	return nothing, g.admit(args...)
}

// keep is given each value that is about to be assigned.
func (g *guard) keep(args []jinja.Value, _ keywords) (jinja.Value, error) {
	if err := g.charge(args[0]); err != nil {
		return nothing, err
	}
	return args[0], g.admit(args[0])
}

func (g *guard) namespace(args []jinja.Value, named keywords) (jinja.Value, error) {
	made, err := newNamespace(args, named)
	if err != nil {
		return nothing, err
	}
	if g.namespaces == nil {
		g.namespaces = map[*jinja.Dict]bool{}
	}
	g.namespaces[made.AsDict()] = true
	return made, g.admit(made)
}

// store assigns to an attribute. The library would do so in any dict, even one that requests share.
func (g *guard) store(args []jinja.Value, _ keywords) (jinja.Value, error) {
	target, name, value := args[0], args[1], args[2]
	if !target.IsDict() || !g.namespaces[target.AsDict()] {
		return nothing, stopError{fmt.Errorf("%w: it sets an attribute of what is not a namespace", ErrTemplate)}
	}
	if err := g.charge(value); err != nil {
		return nothing, err
	}
	target.AsDict().Set(name.AsString(), value)
	if err := g.admit(value); err != nil { // Only now can a cycle show.
		return nothing, err
	}
	if holdsLoop(value) { // Its next item may be the namespace, which would make a cycle unseen.
		return nothing, runaway("it stores a loop's state")
	}
	return nothing, nil
}
