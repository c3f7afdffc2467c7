package routing

import (
	"testing"
)

func FuzzFindModel(f *testing.F) {
	// Each name that exists maps to its model and, if it names one, its base model.
	known := map[string][2]string{
		"a": {"a"}, "a:b": {"a:b"}, "x": {"x"}, "b:x": {"b:x"}, "y": {"y"}, "alias": {"a"},
		"a:x": {"x", "a"}, "alias:x": {"x", "a"}, "a:b:y": {"y", "a:b"}, "alias:b:x": {"b:x", "a"},
	}
	for name := range known {
		f.Add(name)
	}
	for _, name := range []string{"", ":", "a:", ":x", "a:y", "x:x", "a:a", "a:b:x", "a::x"} {
		f.Add(name)
	}
	v := newView([]Endpoint{
		{Replica: &Replica{URL: "1"}, Models: []Model{{ID: "a"}, {ID: "x", Adapter: true}, {ID: "b:x", Adapter: true}}},
		{Replica: &Replica{URL: "2"}, Models: []Model{{ID: "a:b"}, {ID: "y", Adapter: true}}},
	}, &Settings{Aliases: map[string]string{"alias": "a"}})
	f.Fuzz(func(t *testing.T, name string) {
		var got [2]string
		if p, base := v.find(name); p != nil {
			got = [2]string{p.model.ID, base}
		}
		if got != known[name] {
			t.Errorf("%q is %q, want %q", name, got, known[name])
		}
	})
}
