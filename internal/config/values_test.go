package config

import (
	"log/slog"
	"testing"
	"time"

	"github.com/warmgate/warmgate/internal/config/setting"
)

func settingOf(t *testing.T, name string) setting.Value {
	t.Helper()
	s, err := settingFor(name)
	if err != nil {
		t.Fatal(err)
	}
	return s.value
}

func TestValuesAsPeopleWriteThem(t *testing.T) {
	for _, tc := range []struct {
		setting, text string
		want          any
	}{
		{"max-body", "1000", int64(1000)},
		{"max-body", "64 MB", int64(64_000_000)},
		{"max-body", "64mib", int64(64 << 20)},
		{"max-body", "1.5Gi", int64(3 << 29)},
		{"max-body", "6.7108864e+07", int64(64 << 20)},
		{"queue-timeout", "1h30m", 90 * time.Minute},
		{"queue-timeout", "30 S", 30 * time.Second},
		{"queue-timeout", "5 minutes", 5 * time.Minute},
		{"shutdown-delay", "0", time.Duration(0)},
		{"queue-size", "0", 0},
		{"queue-size", "010", 10},
		{"queue-size", "500_000", 500_000},
		{"queue-size", "1.5e+06", 1_500_000},
		{"retry-budget", "20 %", 0.2},
		{"route-headers", "Yes", true},
		{"route-headers", "OFF", false},
		{"routing", "RR", "rr"},
		{"routing", "Least_Load", "least-load"},
		{"log-level", "WARN", slog.LevelWarn},
		{"listen", ":0", ":0"},
		{"listen", "[::1]:80", "[::1]:80"},
		{"listen", "LocalHost:80", "localhost:80"},
	} {
		k := settingOf(t, tc.setting)
		if err := k.Set(tc.text); err != nil || k.Get() != tc.want {
			t.Errorf("%s %q = %v, %v; want %v", tc.setting, tc.text, k.Get(), err, tc.want)
		}
	}
}

func TestWrongValuesGetTheFix(t *testing.T) {
	for _, tc := range [][3]string{
		{"max-body", "64M", "write 64MiB or 64MB"},
		{"max-body", "MiB", "not a size"},
		{"max-body", "64 MiBs", "not a size"},
		{"max-body", "0", "not between 1B and"},
		{"max-body", "1e300GiB", "not between"},
		{"max-header", "64", "not between 1024B and"},
		{"queue-timeout", "30", "write 30s"},
		{"queue-timeout", "0", "must be more than 0"},
		{"shutdown-delay", "-1s", "not a length of time"},
		{"queue-size", "4,096", "digits only"},
		{"queue-size", "4.000", "digits only"},
		{"queue-size", "-1", "not between 0 and"},
		{"max-in-flight", "0", "not between 1 and"},
		{"retry-budget", "20", "0.2 or 20%"},
		{"retry-budget", "NaN", "0.2 or 20%"},
		{"route-headers", "ture", `did you mean "true"?`},
		{"routing", "lest-load", `did you mean "least-load"?`},
		{"routing", "random", "one of exact, prefix, least-load, rr"},
		{"session-header", "X Session", "not a header's name"},
		{"log-level", "warning", `did you mean "warn"?`},
		{"listen", "8080", "write 127.0.0.1:8080"},
		{"listen", "localhost:99999", "not a HOST:PORT"},
		{"listen", "http://me:hunter2@host:80", "not a HOST:PORT"},
		{"alias", "a", "not NAME=MODEL"},
		{"alias", "a=b,c=d", "give each separately"},
		{"api-keys-file", "", "is empty"},
	} {
		wantError(t, settingOf(t, tc[0]).Set(tc[1]), tc[2])
	}
}
