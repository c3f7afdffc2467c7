package testkit

import (
	"testing"

	"go.uber.org/goleak"
)

// Main runs a package's tests, and fails if they leave a goroutine behind.
func Main(m *testing.M) {
	// fasthttp's clock runs for ever, and a stopped server's janitor sleeps out its last second.
	// A stopped memberlist waits out the probe that it had begun.
	goleak.VerifyTestMain(m,
		goleak.IgnoreAnyFunction("github.com/valyala/fasthttp.updateServerDate.func1"),
		goleak.IgnoreAnyFunction("github.com/valyala/fasthttp.(*workerPool).Start.func2"),
		goleak.IgnoreAnyFunction("github.com/hashicorp/memberlist.(*Memberlist).probeNode"),
		goleak.IgnoreAnyFunction("github.com/hashicorp/memberlist.(*Memberlist).handleIndirectPing.func2"),
	)
}
