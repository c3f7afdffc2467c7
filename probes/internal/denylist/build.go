package denylist

import (
	"encoding/json/v2"
	"fmt"
	"os"

	"github.com/warmgate/warmgate/probes/internal/evidence"
	"github.com/warmgate/warmgate/probes/internal/launch"
	"github.com/warmgate/warmgate/probes/internal/plan"
)

// build identifies an installation of an engine. It cannot use the version, which only a running engine reports.
type build struct {
	Line    string `json:"line"` // a checksum of its image, start words and variables
	Program string `json:"program"`
	Stamp   string `json:"stamp"` // the program's size and time; pip rewrites it with each version
}

func buildOf(e plan.Engine, dir string) string {
	// An argument or a variable may choose the models' implementation, or load a plug-in that adds some.
	line := fmt.Appendf(nil, "%q %q %q %q %q %q %q %q", e.Kind, e.Image, e.Program, e.Command, e.Args, e.Env, e.Prefill, e.Decode)
	b := build{Line: evidence.Checksum(line), Program: launch.ProgramOf(e, dir)}
	b.Stamp = stamp(b.Program)
	encoded, _ := json.Marshal(b) // A plan is valid text.
	return string(encoded)
}

func stamp(path string) string {
	info, err := os.Stat(path)
	if err != nil {
		return ""
	}
	return fmt.Sprint(info.Size(), " ", info.ModTime().UnixNano())
}

// reinstalled reports whether a build's program has changed. It is false where the program cannot be seen, as on
// another host.
func reinstalled(encoded string) bool {
	var b build
	if json.Unmarshal([]byte(encoded), &b) != nil {
		return false
	}
	now := stamp(b.Program)
	return now != "" && now != b.Stamp
}
