package prompt

import (
	"strings"
	"time"

	"github.com/ardanlabs/jinja"
)

// maxRange is the limit of Jinja's own sandbox.
const maxRange = 100_000

type function = func([]jinja.Value, keywords) (jinja.Value, error)

// growingFilters are those whose result can dwarf their input. Each says how often it may repeat an argument.
var growingFilters = map[string]func(args []jinja.Value) int{
	"replace": func(args []jinja.Value) int {
		if len(args) > 1 && args[0].IsString() && args[1].IsString() {
			return strings.Count(args[0].AsString(), args[1].AsString())
		}
		return weigh(args[0])
	},
	"indent": func(args []jinja.Value) int { return 1 + strings.Count(str(args[0]), "\n") },
	"join":   func(args []jinja.Value) int { return 1 + weigh(args[0])/valueBytes },
	"tojson": func(args []jinja.Value) int { return 1 + weigh(args[0])/valueBytes },
	"batch":  func([]jinja.Value) int { return valueBytes },
}

// functions are what every template is given, besides its guard.
var functions = func() map[string]jinja.Value {
	all := map[string]jinja.Value{}
	define := func(name string, f function) { all[name] = jinja.NewCallable(name, f) }
	define("range", boundedRange(builtin("range")))
	define("raise_exception", func([]jinja.Value, keywords) (jinja.Value, error) {
		return nothing, stopError{unsupported("the chat template refuses it")} // Its reason may quote the prompt.
	})
	define("strftime_now", func(args []jinja.Value, _ keywords) (jinja.Value, error) {
		if len(args) == 0 {
			return nothing, nil
		}
		return jinja.NewString(strftime(time.Now(), str(args[0]))), nil
	})
	for name, repeats := range growingFilters {
		define("__"+name, boundedFilter(builtin("__filter_"+name), repeats))
	}
	return all
}()

var newNamespace = builtin("namespace")

// builtin returns one of the library's functions, which it shows only to templates.
func builtin(name string) (f function) {
	take := jinja.NewCallable("take", func(args []jinja.Value, _ keywords) (jinja.Value, error) {
		f = args[0].AsCallable().Fn
		return nothing, nil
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
				return nothing, ErrTemplate
			}
			if len(args) == 1 {
				i = 1
			}
			bounds[i] = float64(arg.AsInt())
		}
		if (bounds[1]-bounds[0])/bounds[2] > maxRange {
			return nothing, runaway("a range is too long")
		}
		return unbounded(args, named)
	}
}

func boundedFilter(unbounded function, repeats func([]jinja.Value) int) function {
	return func(args []jinja.Value, named keywords) (jinja.Value, error) {
		if weigh(args[0]) > maxWeight {
			return nothing, runaway("a value is too large, or holds itself")
		}
		longest := 0.0
		for _, arg := range args[1:] {
			longest = max(longest, extent(arg))
		}
		for _, arg := range named {
			longest = max(longest, extent(arg))
		}
		if longest > 0 && longest*float64(repeats(args)) > maxWeight {
			return nothing, runaway("a filter's result would be too large")
		}
		return unbounded(args, named)
	}
}

// extent returns how many bytes an argument may stand for: a number can be a width.
func extent(arg jinja.Value) float64 {
	switch {
	case arg.IsInt():
		return float64(arg.AsInt())
	case arg.IsFloat():
		return arg.AsFloat()
	default:
		return float64(weigh(arg) - valueBytes)
	}
}

var timeLayouts = map[string]string{
	"Y": "2006", "y": "06", "m": "01", "-m": "1", "B": "January", "b": "Jan", "d": "02", "-d": "2", "e": "_2", "j": "002",
	"A": "Monday", "a": "Mon", "H": "15", "I": "03", "-I": "3", "M": "04", "S": "05", "p": "PM",
	"F": time.DateOnly, "T": time.TimeOnly, "%": "%",
	"Z": "", "z": "", // Python's now() has no zone.
}

// strftime formats as Python does. The library's own reads the format's plain text as a Go layout.
func strftime(now time.Time, format string) string {
	var b strings.Builder
	for {
		text, rest, found := strings.Cut(format, "%")
		b.WriteString(text)
		if !found {
			return b.String()
		}
		code := rest[:min(len(rest), 1)]
		if code == "-" {
			code = rest[:min(len(rest), 2)]
		}
		if layout, ok := timeLayouts[code]; ok {
			b.WriteString(now.Format(layout))
		} else {
			b.WriteString("%" + code)
		}
		format = rest[len(code):]
	}
}
