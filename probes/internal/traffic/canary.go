package traffic

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/warmgate/warmgate/probes/result"
)

const (
	canaryRequest = "Start your answer with the code %s, then go on."
	// canaryTokens is the least output that holds a code, even at a token a character.
	canaryTokens = 16
)

var anyCode = regexp.MustCompile(`WG-[0-9]{8}`)

// The nth code is n strides from a random start. The codes that were issued can thus be recognized without being
// stored, and told apart from those that a model makes up once ignore_eos has driven it past its answer.
const (
	lowestCode, codeCount = 10_000_000, 90_000_000
	stride, inverseStride = 55_623_059, 33_437_339 // Their product is 1, modulo codeCount.
)

var (
	firstCode   = rand.Int64N(codeCount)
	codesIssued atomic.Int64
)

func newCode() string {
	n := (codesIssued.Add(1) - 1) % codeCount
	return fmt.Sprintf("WG-%d", lowestCode+(firstCode+n*stride)%codeCount)
}

// wasIssued reports whether newCode has returned this code, which must match anyCode.
func wasIssued(code string) bool {
	number, _ := strconv.ParseInt(strings.TrimPrefix(code, "WG-"), 10, 64) // It is eight digits.
	return number >= lowestCode && (number-lowestCode-firstCode+codeCount)*inverseStride%codeCount < codesIssued.Load()
}

// checkCanary looks for the request's own code, and for codes of other requests. It reads the reasoning too, since a
// fixed length may end before the answer starts.
func checkCanary(codes []string, reasoning, answer []byte) result.Canaries {
	own := codes[len(codes)-1]
	text := string(answer) + "\n" + string(reasoning)
	found := anyCode.FindAllString(text, -1)
	verdict := result.Canaries{Checked: 1}
	if !slices.Contains(found, own) {
		verdict.Missing, verdict.Example = 1, fmt.Sprintf("asked for %s, and got %.80q", own, text)
	}
	if at := slices.IndexFunc(found, func(code string) bool { return !slices.Contains(codes, code) && wasIssued(code) }); at >= 0 {
		verdict.Foreign, verdict.Example = 1, fmt.Sprintf("asked for %s, and the answer has %s", own, found[at])
	}
	return verdict
}

func addCanary(sum *result.Canaries, one result.Canaries) {
	if one.Foreign > 0 && sum.Foreign == 0 {
		sum.Example = "" // Another request's code is the graver fault, so its example wins.
	}
	sum.Checked += one.Checked
	sum.Missing += one.Missing
	sum.Foreign += one.Foreign
	sum.Example = cmp.Or(sum.Example, one.Example)
}
