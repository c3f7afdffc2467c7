package traffic

import (
	"fmt"
	"testing"

	kit "github.com/warmgate/warmgate/internal/testkit"
)

func TestOnlyACodeThatWasGivenOutIsAnothers(t *testing.T) {
	own := newCode()
	foreign := func(code string) int { return checkCanary([]string{own}, nil, []byte(own+", then "+code)).Foreign }
	for range 100 {
		kit.Equal(t, "another request's", foreign(newCode()), 1)
	}
	lastOfAll := fmt.Sprint("WG-", lowestCode+(firstCode+codeCount-stride)%codeCount)
	kit.Equal(t, "made up", foreign(lastOfAll)+foreign("WG-00000001"), 0)
}
