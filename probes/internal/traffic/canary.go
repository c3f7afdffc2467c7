package traffic

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"

	"github.com/warmgate/warmgate/internal/result"
)

const (
	canaryRequest = "Start your answer with the code %s, then go on."
	// canaryTokens is the least output that holds a code, even at a token a character.
	canaryTokens = 16
)

var anyCode = regexp.MustCompile(`WG-[0-9]{8}`)

func newCode() string { return fmt.Sprintf("WG-%d", 10_000_000+rand.IntN(90_000_000)) }

// checkCanary reads the reasoning too, since a fixed length may end before the answer starts.
func checkCanary(codes []string, reasoning, answer []byte) result.Canaries {
	own, text := codes[len(codes)-1], string(answer)+"\n"+string(reasoning)
	found, verdict := anyCode.FindAllString(text, -1), result.Canaries{Checked: 1}
	if !slices.Contains(found, own) {
		verdict.Missing, verdict.Example = 1, fmt.Sprintf("asked for %s, and got %.80q", own, text)
	}
	if at := slices.IndexFunc(found, func(code string) bool { return !slices.Contains(codes, code) }); at >= 0 {
		verdict.Foreign, verdict.Example = 1, fmt.Sprintf("asked for %s, and the answer has %s", own, found[at])
	}
	return verdict
}

func addCanary(sum *result.Canaries, one result.Canaries) {
	if one.Foreign > 0 && sum.Foreign == 0 {
		sum.Example = "" // This is the graver fault.
	}
	sum.Checked, sum.Missing, sum.Foreign = sum.Checked+one.Checked, sum.Missing+one.Missing, sum.Foreign+one.Foreign
	sum.Example = cmp.Or(sum.Example, one.Example)
}
