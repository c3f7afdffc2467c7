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
		cmd.Args = append(cmd.Args, "serve",
			"--backend", "http://"+s.backend,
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
