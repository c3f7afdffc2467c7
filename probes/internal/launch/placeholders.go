package launch

import (
	"cmp"
	"regexp"
	"strconv"
	"strings"

	"github.com/warmgate/warmgate/probes/internal/plan"
)

var (
	placeholder  = regexp.MustCompile(`\{[a-z-]+\}`)
	optionalFlag = regexp.MustCompile(`^--[\w.-]+=(\{[a-z-]+\})$`)
)

// An expander fills in one worker's placeholders, and keeps the first error.
type expander struct {
	values map[string]string // empty if unset
	err    error
}

func newExpander(d plan.Deployment, s workerSpec) *expander {
	p := d.Profile
	return &expander{values: map[string]string{
		"{model}": p.Model, "{revision}": p.Revision, "{served-name}": p.ID, "{image}": d.Engine.Image,
		"{name}": s.unique, "{role}": cmp.Or(string(s.role), "converged"), "{gpus}": strings.Join(s.gpus, ","),
		"{host}": loopback, "{port}": s.port,
		"{events-port}": s.eventsPort, "{replay-port}": s.replayPort, "{side-port}": s.sidePort,
		"{tensor-parallel}":    strconv.Itoa(max(p.TensorParallel, 1)),
		"{context-length}":     unlessZero(float64(p.ContextLength)),
		"{memory-utilization}": unlessZero(p.MemoryUtilization),
		"{max-seqs}":           unlessZero(float64(p.MaxSeqs)),
	}}
}

func unlessZero(n float64) string {
	if n == 0 {
		return ""
	}
	return strconv.FormatFloat(n, 'f', -1, 64)
}

func (x *expander) refuse(format string, args ...any) {
	if x.err == nil {
		x.err = failf(BadStartLine, format, args...)
	}
}

func (x *expander) unset(name string) bool {
	value, known := x.values[name]
	return known && value == ""
}

// text fills in a template in one pass, so a value that looks like a placeholder stays as it is.
func (x *expander) text(template string) string {
	return placeholder.ReplaceAllStringFunc(template, func(name string) string {
		if x.unset(name) {
			x.refuse("%s has no value: set it, or use it only as --flag=%[1]s, which is then left out", name)
		}
		return cmp.Or(x.values[name], name)
	})
}

func (x *expander) words(templates []string) (words []string) {
	for _, template := range templates {
		if flag := optionalFlag.FindStringSubmatch(template); flag != nil && x.unset(flag[1]) {
			continue
		}
		word := x.text(template)
		if strings.HasPrefix(word, "-") && !strings.HasPrefix(template, "-") {
			x.refuse("%s starts with a dash, and would be read as a flag", placeholder.FindString(template))
		}
		words = append(words, word)
	}
	return words
}

func (x *expander) variables(templates []string) (env []string) {
	for _, template := range templates {
		name, value, _ := strings.Cut(template, "=")
		env = append(env, name+"="+x.text(value))
	}
	return env
}
