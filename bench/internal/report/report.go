// Package report turns samples into medians, ratios and verdicts, as a table, a chart or JSON.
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
	Trace    string            `json:"trace,omitzero"`    // the slice that was replayed
	Sessions string            `json:"sessions,omitzero"` // the closed loop that was run
	Results  []Result          `json:"results"`
}

// Measure names a figure. Less is better, unless a target has a MinRatio.
type Measure struct {
	Name    string   `json:"name"`
	Title   string   `json:"title"`
	Unit    string   `json:"unit"`
	Targets []Target `json:"-"`
}

// Sample is one measurement of one proxy, with the conditions that it was taken in.
type Sample struct {
	Value     float64 `json:"value"`      // in the measure's unit
	Rate      float64 `json:"rate"`       // replies or chunks a second
	ProxyBusy float64 `json:"proxy_busy"` // share of its core that the proxy used
	LoadBusy  float64 `json:"load_busy"`  // share of their cores that backend and client used
}

func value(s Sample) float64 { return s.Value }

// Result compares the proxies on one measure.
type Result struct {
	Measure
	Rows       []Row       `json:"proxies"`
	Failures   []Failure   `json:"failures,omitempty"`
	Judgements []Judgement `json:"targets,omitempty"`
	// The first target and its verdict. Each row's ratio is to that target's baseline.
	Target  Target  `json:"target"`
	Verdict Verdict `json:"verdict"`
}

// Failure is a proxy that could not take a measure.
type Failure struct {
	Proxy  string `json:"name"`
	Reason string `json:"reason"`
}

// Row is one proxy's part of a Result.
type Row struct {
	Proxy string `json:"name"`
	Spread
	Ratio   float64  `json:"ratio,omitzero"` // of medians; zero without a baseline
	Samples []Sample `json:"samples"`
}

// Rate is the median of its samples' rates.
func (r *Row) Rate() float64 {
	return spreadOf(r.Samples, func(s Sample) float64 { return s.Rate }).Median
}

// Compare summarises the samples of the named proxies, each of which must have one for every round.
func Compare(m Measure, proxies []string, samples map[string][]Sample) Result {
	result := Result{Measure: m, Verdict: NotMeasured}
	for _, target := range m.Targets {
		result.Judgements = append(result.Judgements, target.judge(samples))
	}
	if len(m.Targets) > 0 {
		result.Target, result.Verdict = m.Targets[0], result.Judgements[0].Verdict
	}
	var baseline float64
	if base := samples[result.Target.baseline()]; len(base) > 0 {
		baseline = spreadOf(base, value).Median
	}
	for _, proxy := range proxies {
		row := Row{Proxy: proxy, Spread: spreadOf(samples[proxy], value), Samples: samples[proxy]}
		if baseline > 0 {
			row.Ratio = row.Median / baseline
		}
		result.Rows = append(result.Rows, row)
	}
	return result
}
