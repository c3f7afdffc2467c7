package host

import (
	"os"
	"testing"

	"github.com/prometheus/procfs"
)

func TestARealProcessCanBeMeasured(t *testing.T) {
	proc, err := procfs.NewDefaultFS()
	if err != nil {
		t.Fatal(err)
	}
	p := &Process{proc: proc, pid: os.Getpid()}
	if used, err := p.CPU(); err != nil || used <= 0 {
		t.Errorf("CPU = %v, %v", used, err)
	}
	const least = 1 << 20 // A figure left in KB would be far below this.
	if rss, err := p.RSS(); err != nil || rss < least {
		t.Errorf("RSS = %d, %v", rss, err)
	}
	if peak := p.PeakRSS(); peak < least {
		t.Errorf("PeakRSS = %d", peak)
	}
}
