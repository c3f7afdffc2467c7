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

func TestAnArgumentThatNamesNothingIsBadUsage(t *testing.T) {
	t.Setenv("WARMGATE_ADMIN", kit.UnusedAddr(t))
	t.Setenv("HOME", t.TempDir())
	t.Setenv("XDG_STATE_HOME", t.TempDir())
	refused := func(want string, args ...string) {
		if code, output := warmgate(t, args...); code != 2 || !strings.Contains(output, want) {
			t.Errorf("warmgate %q: exit %d, want 2 and %q in:\n%s", args, code, want, output)
		}
	}
	for _, cmd := range commands(rootCommand()) {
		if cmd.Use != cmd.Name() {
			refused("an empty argument", append(strings.Fields(cmd.CommandPath())[1:], "")...)
		}
	}
	for _, arg := range []string{".", "..", "/"} {
		refused("cannot take", "drain", arg)
		refused("cannot take", "explain", arg)
	}
}
