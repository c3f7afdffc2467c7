//go:build e2e && linux

package monitoring

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	kit "github.com/warmgate/warmgate/internal/testkit"
)

// timeRange stands for the dashboard's.
const timeRange = 5 * time.Minute

type panel struct {
	Title   string
	Panels  []panel // of a collapsed row
	Targets []struct {
		Expr    string
		Instant bool
	}
}

type variable struct {
	Name, Type, Query, AllValue string
	Multi                       bool
	Current                     struct{ Value string }
}

type dashboard struct {
	Panels     []panel
	Templating struct{ List []variable }
}

func readDashboard(t *testing.T) (d dashboard) {
	content, err := os.ReadFile(dashboardFile)
	kit.Must(t, err)
	kit.Must(t, json.Unmarshal(content, &d))
	for _, row := range d.Panels {
		d.Panels = append(d.Panels, row.Panels...)
	}
	return d
}

// selection is the text that stands for each variable.
type selection map[string]string

var (
	reference   = regexp.MustCompile(`\$\w+`)
	labelValues = regexp.MustCompile(`^label_values\((.+), (\w+)\)$`)
)

// fill leaves an unknown variable as it is, as Grafana does.
func (s selection) fill(text string) string {
	return reference.ReplaceAllStringFunc(text, func(name string) string {
		if value, known := s[name[1:]]; known {
			return value
		}
		return name
	})
}

// choose sets the variables in order, each from its own query. A list is left at All unless its options are to be ticked.
func (d dashboard) choose(p prometheus, job string, tick bool) (selection, error) {
	s := selection{"__range": fmt.Sprintf("%.0fs", timeRange.Seconds()), "__rate_interval": "15s"}
	for _, v := range d.Templating.List {
		if v.Type != "query" {
			s[v.Name] = v.Current.Value
			continue
		}
		parts := labelValues.FindStringSubmatch(s.fill(v.Query))
		if parts == nil {
			return nil, fmt.Errorf("$%s: %s is not label_values", v.Name, v.Query)
		}
		var options []string
		if err := p.call("label/"+parts[2]+"/values", url.Values{"match[]": {parts[1]}}, &options); err != nil {
			return nil, fmt.Errorf("$%s: %w", v.Name, err)
		}
		switch {
		case len(options) == 0 || !v.Multi && !slices.Contains(options, job):
			return nil, fmt.Errorf("$%s offers %q", v.Name, options)
		case !v.Multi:
			s[v.Name] = job
		case tick:
			for i, option := range options {
				options[i] = strings.ReplaceAll(regexp.QuoteMeta(option), `\`, `\\`)
			}
			s[v.Name] = "(" + strings.Join(options, "|") + ")"
		default:
			s[v.Name] = v.AllValue
		}
	}
	return s, nil
}

// check asks every query of every panel, and counts them.
func (d dashboard) check(p prometheus, job string, tick bool) (queries int, err error) {
	s, err := d.choose(p, job, tick)
	if err != nil {
		return 0, err
	}
	var failures []error
	for _, panel := range d.Panels {
		for _, target := range panel.Targets {
			span := timeRange
			queries++
			if target.Instant {
				span = 0
			}
			expr := s.fill(target.Expr)
			if err := errors.Join(p.hasData(expr, span), p.selectorsHaveData(expr)); err != nil {
				failures = append(failures, fmt.Errorf("%s: %w", panel.Title, err))
			}
		}
	}
	if queries == 0 {
		return 0, errors.New("the dashboard has no queries")
	}
	return queries, errors.Join(failures...)
}
