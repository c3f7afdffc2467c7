package prompt

import (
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
func sizeOf(value jinja.Value) int { return new(sizer).add(0, value, 0) }

// longList is the length from which a list's dicts have their sizes remembered.
const longList = 16

// A sizer measures the values of one rendering. Some templates copy a chat to a list, one assignment for each message,
// so it remembers the dicts of long lists, unless they hold something that can change.
type sizer struct {
	namespaces map[*jinja.Dict]bool // the only values that a template may change
	known      map[*jinja.Dict]int

	changeable int // how many namespaces and functions it has met
	loops      int // how often it has met Jinja's "loop", the one dict that the library itself changes
}

func (s *sizer) add(total int, value jinja.Value, depth int) int {
	total += valueBytes
	switch {
	case value.IsString():
		total += len(value.AsString())
	case value.IsCallable():
		s.changeable++
		if value.AsCallable().Name == "loop.changed" {
			s.loops++
		}
	case depth > maxNesting:
		return tooLarge
	case value.IsList():
		list := value.AsList().Items
		for i := 0; i < len(list) && total <= maxValueSize; i++ {
			if depth == 0 && len(list) >= longList && list[i].IsDict() {
				total += s.remembered(list[i])
			} else {
				total = s.add(total, list[i], depth+1)
			}
		}
	case value.IsDict():
		dict := value.AsDict()
		if s.namespaces[dict] {
			s.changeable++
		}
		total += dictBytes
		for _, key := range dict.Keys {
			if total = s.add(total+valueBytes+len(key), dict.Data[key], depth+1); total > maxValueSize {
				break
			}
		}
	}
	return total
}

func (s *sizer) remembered(item jinja.Value) int {
	if size, ok := s.known[item.AsDict()]; ok {
		return size
	}
	changeable := s.changeable
	size := s.add(0, item, 1)
	if s.changeable == changeable {
		if s.known == nil || len(s.known) == maxValues { // It keeps its dicts in memory.
			s.known = map[*jinja.Dict]int{}
		}
		s.known[item.AsDict()] = size
	}
	return size
}
