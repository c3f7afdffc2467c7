package prompt

import (
	"slices"

	"github.com/ardanlabs/jinja"
)

const (
	maxNesting   = 128              // of values, of brackets and of blocks
	maxValueSize = 2 * maxChatBytes // of one value in a template
	tooLarge     = maxValueSize + 1

	valueBytes = 32
	dictBytes  = 512
)

// sizeOf returns about how many bytes a value takes. It counts a shared part each time that it appears, as
// printing would. It stops counting above maxValueSize, and returns tooLarge for nesting so deep that it may be a
// cycle.
func sizeOf(value jinja.Value) int { return addSize(0, value, 0) }

func addSize(total int, value jinja.Value, depth int) int {
	total += valueBytes
	switch {
	case value.IsString():
		total += len(value.AsString())
	case depth > maxNesting:
		return tooLarge
	case value.IsList():
		for _, item := range value.AsList().Items {
			if total = addSize(total, item, depth+1); total > maxValueSize {
				break
			}
		}
	case value.IsDict():
		dict := value.AsDict()
		total += dictBytes
		for _, key := range dict.Keys {
			if total = addSize(total+valueBytes+len(key), dict.Data[key], depth+1); total > maxValueSize {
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
