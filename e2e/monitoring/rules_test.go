//go:build e2e && linux

package monitoring

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/goccy/go-yaml"

	kit "github.com/warmgate/warmgate/internal/testkit"
)

func TestAlertsPassTheirUnitTests(t *testing.T) {
	promtool := installed(t, "promtool")
	run(t, "", promtool, "check", "rules", "--lint-fatal", alertsFile)
	files, err := filepath.Glob("testdata/*.yaml")
	kit.Must(t, err)
	run(t, "", append([]string{promtool, "test", "rules"}, files...)...)

	firing, quiet := map[string]bool{}, map[string]bool{}
	for _, file := range files {
		var suite struct {
			Tests []struct {
				Checks []struct {
					Name   string `yaml:"alertname"`
					Alerts []any  `yaml:"exp_alerts"`
				} `yaml:"alert_rule_test"`
			}
		}
		kit.Must(t, yaml.Unmarshal([]byte(readFile(t, file)), &suite))
		for _, test := range suite.Tests {
			for _, check := range test.Checks {
				if len(check.Alerts) > 0 {
					firing[check.Name] = true
				} else {
					quiet[check.Name] = true
				}
			}
		}
	}
	manual := readFile(t, "../../docs/monitoring.md")
	for _, match := range regexp.MustCompile(`- alert: (\w+)`).FindAllStringSubmatch(readFile(t, alertsFile), -1) {
		name := match[1]
		kit.Equal(t, name+" is tested firing", firing[name], true)
		kit.Equal(t, name+" is tested quiet", quiet[name], true)
		kit.Equal(t, name+" is in the manual", strings.Contains(manual, name), true)
	}
}

func readFile(t *testing.T, path string) string {
	content, err := os.ReadFile(path)
	kit.Must(t, err)
	return string(content)
}
