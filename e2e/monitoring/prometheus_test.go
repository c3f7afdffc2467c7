//go:build e2e && linux

package monitoring

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"testing"
	"time"

	kit "github.com/warmgate/warmgate/internal/testkit"
)

const (
	alertsFile    = "../../deploy/helm/warmgate/files/alerts.yaml"
	dashboardFile = "../../deploy/helm/warmgate/files/dashboard.json"
)

// installed gives the path of prometheus or promtool.
func installed(t *testing.T, name string) string {
	t.Helper()
	path := filepath.Join("../../.cache/e2e/prometheus", name)
	if _, err := os.Stat(path); err != nil {
		t.Fatalf("%v: run e2e/install_prometheus.sh first", err)
	}
	return path
}

// prometheus is the root of a server's API.
type prometheus string

// startPrometheus scrapes the routers twice: as a plain job, and with a namespace, as on Kubernetes.
func startPrometheus(t *testing.T, routers []router) prometheus {
	var targets []string
	for _, r := range routers {
		targets = append(targets, r.admin)
	}
	rules, err := filepath.Abs(alertsFile)
	kit.Must(t, err)
	type object = map[string]any
	settings, err := json.Marshal(object{
		"global":     object{"scrape_interval": "1s", "evaluation_interval": "1s"},
		"rule_files": []string{rules},
		"scrape_configs": []object{
			{"job_name": "plain", "static_configs": []object{{"targets": targets}}},
			{"job_name": "pods", "static_configs": []object{{"targets": targets, "labels": object{"namespace": "llm"}}}},
		},
	})
	kit.Must(t, err)
	dir, address := t.TempDir(), kit.UnusedAddr(t)
	file := filepath.Join(dir, "prometheus.yaml")
	kit.Must(t, os.WriteFile(file, settings, 0o600))
	start(t, nil, installed(t, "prometheus"), "--config.file="+file, "--storage.tsdb.path="+dir, "--web.listen-address="+address, "--log.level=warn")
	return prometheus("http://" + address + "/api/v1/")
}

func (p prometheus) call(route string, query url.Values, data any) error {
	return getJSON(string(p)+route+"?"+query.Encode(), &struct{ Data any }{data})
}

// hasData fails unless expr gives a finite number: now, or at some step of the span that ends now.
func (p prometheus) hasData(expr string, span time.Duration) error {
	route, query := "query", url.Values{"query": {expr}}
	if span > 0 {
		now := time.Now()
		route = "query_range"
		query["start"], query["end"] = []string{now.Add(-span).Format(time.RFC3339)}, []string{now.Format(time.RFC3339)}
		query.Set("step", "2s")
	}
	var data struct {
		Result []struct {
			Value  [2]any
			Values [][2]any
		}
	}
	if err := p.call(route, query, &data); err != nil {
		return err
	}
	for _, series := range data.Result {
		for _, sample := range append(series.Values, series.Value) {
			if value, err := strconv.ParseFloat(fmt.Sprint(sample[1]), 64); err == nil && !math.IsNaN(value) && !math.IsInf(value, 0) {
				return nil
			}
		}
	}
	return errors.New("no data for " + expr)
}

var selector = regexp.MustCompile(`(warmgate|process)_\w+(\{[^}]*\})?`)

// selectorsHaveData catches a wrong name or label that an "or" or an "unless" would hide.
func (p prometheus) selectorsHaveData(expr string) (err error) {
	for _, series := range selector.FindAllString(expr, -1) {
		err = errors.Join(err, p.hasData(series, 0))
	}
	return err
}

type rule struct {
	Name, Query, Health, LastError string
	Alerts                         []struct{ Labels map[string]string }
}

// rules lists the alerts, each with its pending and firing instances. It fails unless all could be evaluated.
func (p prometheus) rules() (rules []rule, _ error) {
	var data struct{ Groups []struct{ Rules []rule } }
	if err := p.call("rules", nil, &data); err != nil {
		return nil, err
	}
	for _, group := range data.Groups {
		rules = append(rules, group.Rules...)
	}
	for _, r := range rules {
		if r.Health != "ok" {
			return nil, fmt.Errorf("%s is %s: %s", r.Name, r.Health, r.LastError)
		}
	}
	if len(rules) == 0 {
		return nil, errors.New("no rules are loaded")
	}
	return rules, nil
}
