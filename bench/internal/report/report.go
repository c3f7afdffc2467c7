// Package report turns samples into medians, ratios and verdicts, as a table or as JSON.
package report

// Targets are set for the Subject, and ratios are taken to the Baseline.
const (
	Subject  = "warmgate"
	Baseline = "haproxy"
)

// Report is the outcome of a whole run.
type Report struct {
	Hardware string            `json:"hardware"`
	Versions map[string]string `json:"versions"`
	Rounds   int               `json:"rounds"`
	Seconds  float64           `json:"window_seconds"`
	Profiled bool              `json:"profiled"`
	Results  []Result          `json:"results"`
}

// Measure names a figure for which less is better.
type Measure struct {
	Name   string `json:"name"`
	Title  string `json:"title"`
	Unit   string `json:"unit"`
	Target Target `json:"target"`
}

// Sample is one measurement of one proxy, with the conditions that it was taken in.
type Sample struct {
	Value     float64 `json:"value"`      // in the measure's unit
	Rate      float64 `json:"rate"`       // replies or chunks a second
	ProxyBusy float64 `json:"proxy_busy"` // share of its core that the proxy used
	LoadBusy  float64 `json:"load_busy"`  // share of their cores that backend and client used
}

// Result compares the proxies on one measure.
type Result struct {
	Measure
	Rows    []Row   `json:"proxies"`
	Verdict Verdict `json:"verdict"`
}

// Row is one proxy's part of a Result.
type Row struct {
	Proxy string `json:"name"`
	Spread
	Ratio   float64  `json:"ratio,omitzero"` // of medians; zero without a baseline
	Samples []Sample `json:"samples"`
}

// Compare summarises the samples of the named proxies, each of which must have some.
func Compare(m Measure, proxies []string, samples map[string][]Sample) Result {
	value := func(s Sample) float64 { return s.Value }
	var baseline float64
	if base := samples[m.Target.baseline()]; len(base) > 0 {
		baseline = spreadOf(base, value).Median
	}
	result := Result{Measure: m, Verdict: NotMeasured}
	for _, proxy := range proxies {
		row := Row{Proxy: proxy, Spread: spreadOf(samples[proxy], value), Samples: samples[proxy]}
		if baseline > 0 {
			row.Ratio = row.Median / baseline
		}
		if proxy == Subject {
			result.Verdict = m.Target.judge(row)
		}
		result.Rows = append(result.Rows, row)
	}
	return result
}
