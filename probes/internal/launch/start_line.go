package launch

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/warmgate/warmgate/inference"
	"github.com/warmgate/warmgate/internal/config"
	"github.com/warmgate/warmgate/probes/internal/plan"
)

// A startLine is the commands and variables that start and stop one worker.
type startLine struct {
	words   []string
	env     []string // NAME=value; a later one wins
	stop    []string
	options string // where the words expect an options file, if they do
}

var noTelemetry = []string{"DO_NOT_TRACK=1", "HF_HUB_DISABLE_TELEMETRY=1"}

// compose builds a worker's start line. Its error is a [*Failure].
func compose(d plan.Deployment, s workerSpec, key string) (startLine, error) {
	recipe, known := recipes[inference.Engine(d.Engine.Kind)]
	if !known {
		return startLine{}, failf(BadStartLine, "%q is no kind of engine", d.Engine.Kind)
	}
	if s.role != "" && inference.Engine(d.Engine.Kind) == inference.LlamaCpp {
		return startLine{}, failf(UnsupportedTopology, "llama.cpp cannot split prefill from decode")
	}
	x := newExpander(d, s)
	l := startLine{env: slices.Concat(noTelemetry, recipe.env)}
	if key != "" && recipe.keyVariable != "" {
		l.env = append(l.env, recipe.keyVariable+"="+key)
	}
	if len(d.Engine.Command) > 0 {
		l.words = x.words(d.Engine.Command)
	} else {
		l.words = x.words(d.Engine.Program)
		if len(l.words) == 0 {
			l.words = slices.Clone(recipe.program)
		}
		recipe.build(&builder{&l, x, d, s, key})
	}
	args, env := s.additions(d.Engine)
	l.words = append(l.words, x.words(args)...)
	l.env = append(l.env, x.variables(env)...)
	l.stop = x.words(d.Engine.Stop)
	if len(l.words) == 0 {
		x.refuse("the start line is empty")
	}
	if strings.Contains(strings.Join(slices.Concat(l.words, l.env, l.stop), ""), "\x00") {
		x.refuse("the start line holds a NUL character")
	}
	return l, x.err
}

// additions returns the plan's extra arguments and variables: those for all workers, and then those for s's role.
func (s workerSpec) additions(e plan.Engine) (args, env []string) {
	byRole := map[config.Role]plan.Additions{config.Prefill: e.Prefill, config.Decode: e.Decode}
	for _, a := range []plan.Additions{e.Additions, byRole[s.role]} {
		args = append(args, a.Args...)
		for _, name := range slices.Sorted(maps.Keys(a.Env)) {
			env = append(env, name+"="+a.Env[name])
		}
	}
	return args, env
}

var namingFlag = regexp.MustCompile(`^(--served[-_]model[-_]name|--alias|-a)(=|$)`)

// servedName returns the model name that a built-in start line sets, or "" if the plan or the engine chooses it.
func servedName(d plan.Deployment) string {
	e := d.Engine
	renamed := slices.ContainsFunc(slices.Concat(e.Args, e.Prefill.Args, e.Decode.Args), namingFlag.MatchString)
	if renamed || len(e.Command) > 0 || inference.Engine(e.Kind) == inference.TRTLLM {
		return ""
	}
	return d.Profile.ID
}
