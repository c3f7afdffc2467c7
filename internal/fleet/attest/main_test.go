package attest_test

import (
	"testing"

	kit "github.com/warmgate/warmgate/internal/testkit"
)

func TestMain(m *testing.M) { kit.Main(m) }
