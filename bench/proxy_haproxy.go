package main

import (
	"fmt"
	"os/exec"

	"github.com/warmgate/warmgate/bench/internal/report"
)

var haproxy = proxy{
	name:        report.Baseline,
	program:     "haproxy",
	install:     "apt-get install haproxy",
	versionArgs: []string{"-v"},
	readyPath:   "/health",
	configure: func(cmd *exec.Cmd, s proxyConfig) error {
		config, err := s.writeConfig(fmt.Sprintf(haproxyConfig, maxClients, s.listen, s.backends[0]))
		cmd.Args = append(cmd.Args, "-db", "-f", config)
		return err
	},
}

const haproxyConfig = `
global
    nbthread 1
    maxconn %d
    noreuseport           # fail if the port is taken, rather than share it

defaults
    mode http
    option http-no-delay  # relay each chunk at once
    http-reuse always     # share idle backend connections between clients
    timeout connect 10s
    timeout client 10m
    timeout server 10m

listen engines
    bind %s
    server engine %s
`
