package traffic

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/warmgate/warmgate/internal/human"
	"github.com/warmgate/warmgate/probes/result"
)

const (
	ttft = "ttft"
	tpot = "tpot"
	itl  = "itl"
	e2e  = "e2e"
	mean = "mean"

	sloExample = "ttft.p99=800ms,tpot.p99=40ms"
)

var (
	metrics     = []string{ttft, tpot, itl, e2e}
	statistics  = []string{mean, "p50", "p90", "p99"}
	percentiles = map[string]int{"p50": 50, "p90": 90, "p99": 99}

	signs = strings.NewReplacer("<=", "=", "<", "=")
)

// ParseSLO reads limits such as ttft.p99=800ms,tpot.p99=40ms.
func ParseSLO(text string) (limits []result.Limit, err error) {
	for part := range strings.SplitSeq(text, ",") {
		if part = strings.TrimSpace(part); part == "" {
			continue
		}
		limit, err := parseLimit(part)
		if err != nil {
			return nil, err
		}
		limits = append(limits, limit)
	}
	if len(limits) == 0 {
		return nil, errors.New("the SLO is empty; write one such as " + sloExample)
	}
	if err := checkSLO(limits); err != nil {
		return nil, err
	}
	return limits, nil
}

func parseLimit(text string) (result.Limit, error) {
	name, value, hasValue := strings.Cut(signs.Replace(text), "=")
	metric, statistic, hasStatistic := strings.Cut(name, ".")
	if !hasValue || !hasStatistic || strings.Contains(statistic, ".") {
		return result.Limit{}, fmt.Errorf("%s is not METRIC.STATISTIC=TIME, as in %s", human.Quote(text), sloExample)
	}
	metric, metricErr := human.Choose("metric", metric, metrics)
	statistic, statisticErr := human.Choose("statistic", statistic, statistics)
	limit, limitErr := human.ParseDuration(value)
	return result.Limit{Metric: metric, Statistic: statistic, Milliseconds: milliseconds(limit)}, cmp.Or(metricErr, statisticErr, limitErr)
}

func checkSLO(limits []result.Limit) error {
	for i, l := range limits {
		switch {
		case l.Milliseconds <= 0:
			return fmt.Errorf("the limit on %s must be above 0", nameOf(l))
		case slices.ContainsFunc(limits[:i], func(other result.Limit) bool { return nameOf(other) == nameOf(l) }):
			return fmt.Errorf("%s is given twice", nameOf(l))
		}
	}
	return nil
}

func nameOf(l result.Limit) string { return l.Metric + "." + l.Statistic }

func milliseconds(d time.Duration) float64 { return float64(d) / float64(time.Millisecond) }
