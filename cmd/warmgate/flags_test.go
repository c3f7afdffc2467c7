package main

import (
	"context"
	"strings"
	"testing"

	kit "github.com/warmgate/warmgate/internal/testkit"
)

func TestADefaultOfOneWordCanBeGiven(t *testing.T) {
	for _, cmd := range commands(rootCommand()) {
		for _, f := range shownFlags(cmd) {
			if f.DefValue == "" || strings.Contains(f.DefValue, " ") {
				continue
			}
			if err := f.Value.Set(f.DefValue); err != nil {
				t.Errorf("%s --%s %s: %v", cmd.CommandPath(), f.Name, f.DefValue, err)
			}
		}
	}
}

func TestSimStartsWithRoleNone(t *testing.T) {
	ctx, stop := context.WithCancel(t.Context())
	stop()
	var out kit.Buffer
	code := run(ctx, strings.Fields("sim --role none --listen 127.0.0.1:0"), &out, &out)
	kit.Equal(t, out.String(), code, 0)
}
