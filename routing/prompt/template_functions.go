package prompt

import (
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/ardanlabs/jinja"
	"github.com/ncruces/go-strftime"
)

// maxRange is the limit of Jinja's own sandbox.
const maxRange = 100_000

type function = func([]jinja.Value, keywords) (jinja.Value, error)

// growingFilters are the filters whose result can be far larger than their input. Each function returns how many
// times its filter may repeat an argument.
var growingFilters = map[string]func(args []jinja.Value) int{
	"replace": func(args []jinja.Value) int {
		if len(args) > 1 && args[0].IsString() && args[1].IsString() {
			return strings.Count(args[0].AsString(), args[1].AsString())
		}
		return sizeOf(args[0])
	},
	"indent": func(args []jinja.Value) int { return 1 + strings.Count(str(args[0]), "\n") },
	"join":   func(args []jinja.Value) int { return 1 + sizeOf(args[0])/valueBytes },
	"batch":  func([]jinja.Value) int { return valueBytes },
}

// functions are given to every template, along with those of its guard.
var functions = func() map[string]jinja.Value {
	all := map[string]jinja.Value{}
	define := func(name string, f function) { all[name] = jinja.NewCallable(name, f) }
	define("range", boundedRange(builtin("range")))
	define("raise_exception", func([]jinja.Value, keywords) (jinja.Value, error) {
		return emptyString, stopError{unsupported("the chat template refuses it")} // The template's message may quote the prompt.
	})
	define("strftime_now", func(args []jinja.Value, _ keywords) (jinja.Value, error) {
		if len(args) == 0 {
			return emptyString, nil
		}
		if sizeOf(args[0]) > maxSource { // Two bytes of a format can become dozens.
			return emptyString, runaway("a time format is too large")
		}
		// The Jinja library's own version mistakes plain text in the format for a Go layout.
		return jinja.NewString(strftime.Format(withoutZone.Replace(str(args[0])), time.Now())), nil
	})
	for name, repeats := range growingFilters {
		define("__"+name, boundedFilter(builtin("__filter_"+name), repeats))
	}
	for name, f := range pythonFilters {
		define("__"+name, f)
	}
	return all
}()

// isOwnFilter reports whether a rewritten template has a function for a filter, whose name is then prefixed with "__".
func isOwnFilter(name string) bool {
	return growingFilters[name] != nil || pythonFilters[name] != nil || name == "tojson"
}

var newNamespace = builtin("namespace")

// builtin returns one of the library's built-in functions. The library does not export them, so a small template
// passes it out.
func builtin(name string) (f function) {
	take := jinja.NewCallable("take", func(args []jinja.Value, _ keywords) (jinja.Value, error) {
		f = args[0].AsCallable().Fn
		return emptyString, nil
	})
	program, err := jinja.Compile("{{ take(" + name + ") }}")
	if err == nil {
		_, err = program.RenderValues(keywords{"take": take})
	}
	if err != nil {
		panic(err)
	}
	return f
}

func boundedRange(unbounded function) function {
	return func(args []jinja.Value, named keywords) (jinja.Value, error) {
		bounds := [3]float64{0, 0, 1} // start, stop and step
		for i, arg := range args[:min(len(args), 3)] {
			if !arg.IsInt() {
				return emptyString, ErrTemplate
			}
			if len(args) == 1 {
				i = 1
			}
			bounds[i] = float64(arg.AsInt())
		}
		if (bounds[1]-bounds[0])/bounds[2] > maxRange {
			return emptyString, runaway("a range is too long")
		}
		if all := indexes(); bounds[2] == 1 && 0 <= bounds[0] && bounds[0] <= bounds[1] && bounds[1] <= float64(len(all)) {
			return jinja.NewList(slices.Clip(all[int(bounds[0]):int(bounds[1])])), nil
		}
		return unbounded(args, named)
	}
}

// indexes is what most ranges are a part of. Some templates make one for each message, over all the later ones.
var indexes = sync.OnceValue(func() []jinja.Value {
	all := make([]jinja.Value, 4096)
	for i := range all {
		all[i] = jinja.NewInt(int64(i))
	}
	return all
})

func boundedFilter(unbounded function, repeats func([]jinja.Value) int) function {
	return func(args []jinja.Value, named keywords) (jinja.Value, error) {
		if sizeOf(args[0]) > maxValueSize {
			return emptyString, errLargeValue
		}
		longest := 0.0
		for _, arg := range args[1:] {
			longest = max(longest, argumentSize(arg))
		}
		for _, arg := range named {
			longest = max(longest, argumentSize(arg))
		}
		if longest > 0 && longest*float64(repeats(args)) > maxValueSize {
			return emptyString, errLargeResult
		}
		return unbounded(args, named)
	}
}

// argumentSize returns how many bytes an argument may expand to. A number counts in full, because it can be a
// width.
func argumentSize(arg jinja.Value) float64 {
	switch {
	case arg.IsInt():
		return float64(arg.AsInt())
	case arg.IsFloat():
		return arg.AsFloat()
	default:
		return float64(sizeOf(arg) - valueBytes)
	}
}

// withoutZone removes the zone's codes from a strftime format, because Python's now() has no zone.
var withoutZone = strings.NewReplacer("%%", "%%", "%Z", "", "%z", "")
