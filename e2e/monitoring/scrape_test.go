//go:build e2e && linux

package monitoring

import (
	"errors"
	"fmt"
	"slices"
	"testing"

	kit "github.com/warmgate/warmgate/internal/testkit"
)

// The steps build on each other: first good traffic, then enough faults to fill every panel.
func TestPrometheusScrapesRouters(t *testing.T) {
	const standing = "WarmgateReplicasNotAttested " // Some engines have no events.
	f := startFleet(t)
	p := startPrometheus(t, f.routers)
	f.chat(t, 3, `"model":"org/whole-1.5"`)
	f.chat(t, 1, `"model":"split"`)

	t.Run("good traffic raises no alert", func(t *testing.T) {
		await(t, func() error {
			return p.hasData(`min(sum by (job, instance) (increase(warmgate_requests_total{code="200"}[1m]))) > 100`, 0)
		})
		await(t, func() error { return p.expectAlerts(standing) })
	})

	f.chat(t, 1, `"model":"split","n":2`)
	f.chat(t, 1, `"model":"eventless"`)
	f.chat(t, 1, `"model":"broken"`)
	f.drain(t, "spare")

	t.Run("faults raise their alerts", func(t *testing.T) {
		await(t, func() error {
			return p.expectAlerts("WarmgateCutStreams stream_cut", "WarmgateFallbackRate ", "WarmgateNoReadyReplica spare", standing)
		})
	})

	// The unit tests make up their series, so this is what ties every rule to the real ones.
	t.Run("every selector of the alerts has data", func(t *testing.T) {
		rules, err := p.rules()
		kit.Must(t, err)
		for _, r := range rules {
			if err := p.selectorsHaveData(r.Query); err != nil {
				t.Errorf("%s: %v", r.Name, err)
			}
		}
	})

	t.Run("every query of the dashboard has data", func(t *testing.T) {
		d := readDashboard(t)
		for job, tick := range map[string]bool{"plain": false, "pods": true} {
			queries := 0
			await(t, func() (err error) {
				queries, err = d.check(p, job, tick)
				return err
			})
			t.Logf("job %s: %d queries have data", job, queries)
		}
	})

	t.Run("promtool passes the metrics", func(t *testing.T) {
		for _, r := range f.routers {
			metrics, err := get("http://" + r.admin + "/metrics")
			kit.Must(t, err)
			run(t, string(metrics), installed(t, "promtool"), "check", "metrics")
		}
	})
}

// expectAlerts fails unless just these are pending or firing, in both jobs. Each is a name, then its cause or model.
func (p prometheus) expectAlerts(want ...string) error {
	rules, err := p.rules()
	if err != nil {
		return err
	}
	got := map[string][]string{}
	for _, r := range rules {
		for _, alert := range r.Alerts {
			job := alert.Labels["job"]
			got[job] = append(got[job], r.Name+" "+alert.Labels["cause"]+alert.Labels["model"])
		}
	}
	for _, job := range []string{"plain", "pods"} {
		slices.Sort(got[job])
		if !slices.Equal(got[job], want) {
			err = errors.Join(err, fmt.Errorf("job %s has the alerts %q, want %q", job, got[job], want))
		}
	}
	return err
}
