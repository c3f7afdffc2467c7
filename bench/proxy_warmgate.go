package main

import (
	"os"
	"os/exec"
	"slices"
	"strings"

	"github.com/warmgate/warmgate/bench/internal/report"
)

var warmgate = proxy{
	name:        report.Subject,
	program:     "bin/warmgate",
	install:     "go build -o bin/warmgate ./cmd/warmgate",
	versionFlag: "--version",
	readyPath:   "/readyz",
	hasAdmin:    true,
	configure: func(cmd *exec.Cmd, s site) error {
		spec := func(addr string) string {
			if s.engine != "" {
				addr += ",engine=" + s.engine
			}
			return "http://" + addr
		}
		if s.decoder == "" {
			cmd.Args = append(cmd.Args, "serve", "--backend", spec(s.backend))
		} else {
			cmd.Args = append(cmd.Args, "serve", "--prefill", spec(s.backend), "--decode", spec(s.decoder))
		}
		cmd.Args = append(cmd.Args,
			"--listen", s.listen,
			"--admin-listen", s.admin,
			"--routing", "rr",
			"--max-in-flight", "20000")
		// The caller's own router settings must not change what is measured.
		cmd.Env = slices.DeleteFunc(os.Environ(), func(variable string) bool {
			return strings.HasPrefix(variable, "WARMGATE_") || strings.HasPrefix(variable, "GOMAXPROCS=")
		})
		cmd.Env = append(cmd.Env, "WARMGATE_ADMIN_TOKEN="+s.adminToken)
		return nil
	},
}
