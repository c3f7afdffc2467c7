package plan

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/warmgate/warmgate/internal/config/setting"
	"github.com/warmgate/warmgate/internal/human"
)

// MaxWorkers limits the workers of each role in a topology.
const MaxWorkers = 256

var (
	topologyShape = regexp.MustCompile(`^(?:(\d+)|(\d+)p(\d+)d)$`)
	gpuUUID       = regexp.MustCompile(`^(GPU|MIG)-[A-Za-z0-9-]+$`)
)

// ParseTopology reads "converged", "pd" or a shape.
func ParseTopology(text string) (Topology, error) {
	lower := strings.ToLower(text)
	switch lower {
	case "converged":
		return Converged, nil
	case "pd":
		return Disaggregated, nil
	}
	match := topologyShape.FindStringSubmatch(lower)
	if match == nil {
		return Topology{}, fmt.Errorf("%s is not converged, pd, a number of workers such as 4, or a shape such as 3P2D", human.Quote(text))
	}
	var counts [3]int
	for i, digits := range match[1:] {
		if digits == "" {
			continue
		}
		count, err := strconv.Atoi(digits)
		if err != nil || count < 1 || count > MaxWorkers {
			return Topology{}, fmt.Errorf("%s must have from 1 to %d workers in each role", human.Quote(text), MaxWorkers)
		}
		counts[i] = count
	}
	return Topology{Converged: counts[0], Prefills: counts[1], Decoders: counts[2]}, nil
}

// decodeGPUs refuses a bare number, which could mean an index or a count.
func (l *Launch) decodeGPUs(n setting.Node) error {
	if n.IsList() {
		return setting.UniqueScalars(&l.GPUs, parseGPU).Decode(n)
	}
	switch strings.ToLower(n.Text) {
	case "auto":
	case "none":
		l.NoGPUs = true
	default:
		return n.Errorf("expected auto, none, or a list of indexes or UUIDs such as [0, 1]")
	}
	return nil
}

func parseGPU(text string) (string, error) {
	if index, err := strconv.ParseUint(text, 10, 16); err == nil {
		return strconv.FormatUint(index, 10), nil
	}
	if !gpuUUID.MatchString(text) {
		return "", fmt.Errorf("%s is not a GPU's index or UUID, as nvidia-smi -L lists them", human.Quote(text))
	}
	return text, nil
}
