package openai

import (
	"bytes"
	"math"
	"strconv"
	"strings"

	"github.com/warmgate/warmgate/inference"
	"github.com/warmgate/warmgate/proxy/http1"
)

// priorityHeader starts the line by which vLLM takes a priority. It overrides the body's.
const priorityHeader = "x-vllm-priority:"

// maxPriority keeps a priority exact as a float, and within the engines' 64 bits.
const maxPriority = 1 << 53

// askedPriority is a client's priority. Engines get the number written anew, so none can read it as another.
type askedPriority struct {
	value float64
	isSet bool
}

// readPriority reads a number as the engines' validation does, which takes 2.0 and "2" for 2.
func readPriority(value []byte) askedPriority {
	if text, ok := Text(value); ok {
		value = text
	}
	n, err := strconv.ParseFloat(strings.ReplaceAll(strings.TrimSpace(string(value)), "_", ""), 64)
	if err != nil || math.IsNaN(n) {
		return askedPriority{}
	}
	return askedPriority{min(max(n, -maxPriority), maxPriority), true}
}

// limit returns the number to send, or "" for none.
func (p askedPriority) limit(scale inference.PriorityScale, mayRaise bool) string {
	if !p.isSet {
		return ""
	}
	n, send := scale.Limit(p.value, mayRaise)
	if !send {
		return ""
	}
	return strconv.FormatFloat(n, 'f', -1, 64)
}

// cutPriorityHeader removes every copy of the header, in place, and returns the first, which is the one that vLLM reads.
func cutPriorityHeader(header []byte) (rest []byte, asked askedPriority) {
	rest = header[:0]
	for line := range bytes.Lines(header) {
		switch {
		case !http1.HasPrefix(line, priorityHeader):
			rest = append(rest, line...)
		case !asked.isSet:
			asked = readPriority(line[len(priorityHeader):])
		}
	}
	return rest, asked
}
