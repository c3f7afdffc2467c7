package tenant

import "testing"

func TestWhichTenantsShareANamespace(t *testing.T) {
	shared := Rules{Cache: "shared"}
	for name, c := range map[string]struct {
		roster Roster
		a, b   string
	}{
		"one tenant":              {Roster{}, "", ""},
		"by default":              {Roster{Several: true}, "tenant:a", "tenant:b"},
		"a group named as a peer": {Roster{Several: true, Rules: map[string]Rules{"a": {Cache: "b"}}}, "group:b", "tenant:b"},
		"a group of both":         {Roster{Several: true, Rules: map[string]Rules{"a": shared, "b": shared}}, "group:shared", "group:shared"},
		"a group of all":          {Roster{Several: true, Rules: map[string]Rules{Default: shared, "a": shared}}, "", ""},
		"a group of all but one":  {Roster{Several: true, Rules: map[string]Rules{Default: shared, "a": {}}}, "tenant:a", "group:shared"},
	} {
		c.roster.Prepare()
		if a, b := c.roster.Namespace("a"), c.roster.Namespace("b"); a != c.a || b != c.b {
			t.Errorf("%s: have %q and %q, want %q and %q", name, a, b, c.a, c.b)
		}
	}
}
