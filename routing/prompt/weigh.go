package prompt

import (
	"slices"

	"github.com/ardanlabs/jinja"
)

const (
	maxNesting = 128              // of values, of brackets and of blocks
	maxWeight  = 2 * maxChatBytes // of one value in a template
	tooHeavy   = maxWeight + 1

	valueBytes = 32
	dictBytes  = 512
)

// weigh returns about how many bytes a value takes, counting shared parts each time, as printing it would.
// It gives up above maxWeight, and on nesting so deep that it may be a cycle.
func weigh(value jinja.Value) int { return addWeight(0, value, 0) }

func addWeight(total int, value jinja.Value, depth int) int {
	total += valueBytes
	switch {
	case value.IsString():
		total += len(value.AsString())
	case depth > maxNesting:
		return tooHeavy
	case value.IsList():
		for _, item := range value.AsList().Items {
			if total = addWeight(total, item, depth+1); total > maxWeight {
				break
			}
		}
	case value.IsDict():
		dict := value.AsDict()
		total += dictBytes
		for _, key := range dict.Keys {
			if total = addWeight(total+valueBytes+len(key), dict.Data[key], depth+1); total > maxWeight {
				break
			}
		}
	}
	return total
}

// holdsLoop reports whether value is or holds Jinja's "loop", the one dict that the library itself changes.
func holdsLoop(value jinja.Value) bool {
	if value.IsDict() {
		for key, member := range value.AsDict().Data {
			if key == "changed" && member.IsCallable() || holdsLoop(member) {
				return true
			}
		}
	}
	return slices.ContainsFunc(items(value), holdsLoop)
}
