package routing

import "testing"

func TestOnlyContextsThatDifferAreLookedAt(t *testing.T) {
	type replica struct {
		role    Role
		context int
	}
	for name, test := range map[string]struct {
		replicas []replica
		matters  bool
	}{
		"equal":                    {[]replica{{Converged, 8000}, {Converged, 8000}}, false},
		"unknown":                  {[]replica{{Converged, 0}, {Converged, 0}}, false},
		"one unknown":              {[]replica{{Converged, 8000}, {Converged, 0}}, false},
		"equal within each role":   {[]replica{{Prefill, 8000}, {Decode, 9000}}, false},
		"different":                {[]replica{{Converged, 8000}, {Converged, 9000}}, true},
		"different within a role":  {[]replica{{Prefill, 8000}, {Prefill, 9000}, {Decode, 9000}}, true},
		"a longer converged":       {[]replica{{Prefill, 8000}, {Decode, 8000}, {Converged, 9000}}, true},
		"different, and unlimited": {[]replica{{Converged, 8000}, {Converged, 9000}, {Converged, 0}}, true},
	} {
		var contexts contextRange
		for _, r := range test.replicas {
			contexts.add(&Endpoint{Replica: &Replica{Role: r.role}, MaxContext: r.context})
		}
		if contexts.matters() != test.matters {
			t.Errorf("%s: lengths matter is %t", name, !test.matters)
		}
	}
}
