//go:build e2e && linux

package templates

import (
	"bytes"
	"encoding/json"
	"flag"
	"path/filepath"
	"testing"

	"github.com/warmgate/warmgate/inference"
)

var update = flag.Bool("update", false, "write routing/prompt/testdata/rendered.json from the engines")

var fixtures = must(filepath.Abs("../../routing/prompt/testdata"))

func fixtureJobs(t *testing.T) []job {
	var small chats
	check(t, json.Unmarshal(read(t, filepath.Join(fixtures, "chats.json")), &small))
	return textJobs(filepath.Join(fixtures, "*.jinja"), small)
}

func TestUnitFixturesAreTheEngines(t *testing.T) {
	all := map[inference.Engine]map[string]map[string]*string{}
	for _, e := range engines {
		all[e.kind] = map[string]map[string]*string{}
		for _, j := range fixtureJobs(t) {
			prompts := map[string]*string{}
			for name, theirs := range e.renderings(t, j) {
				prompts[name] = nil
				if theirs.Refusal == "" {
					prompts[name] = new(textOf(theirs.IDs))
				}
			}
			all[e.kind][j.name] = prompts
		}
	}
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", " ")
	check(t, encoder.Encode(all))
	path := filepath.Join(fixtures, "rendered.json")
	if *update {
		write(t, path, text.Bytes())
	}
	if !bytes.Equal(read(t, path), text.Bytes()) {
		t.Errorf("%s is not what the engines give; -update writes it again", path)
	}
}
