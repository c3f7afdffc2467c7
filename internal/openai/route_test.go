package openai

import "testing"

func TestMatchFindsOnlyListedRoutes(t *testing.T) {
	for path, want := range map[string]string{
		"/v1/completions": "/v1/completions ", "/v1/responses/resp_1": "/v1/responses/{id} resp_1",
		"/v1/responses/a/cancel": "/v1/responses/{id}/cancel a",
		"/v1/completions/":       "", "//v1/completions": "", "/sleep": "", "/v1/responses/": "", "/v1/responses/a/": "",
		"/v1/responses/..": "", "/v1/responses/a%2F..": "", "/v1/responses/a/../../../sleep": "",
	} {
		got := ""
		if route, id := Match([]byte(path)); route != nil {
			got = route.Name + " " + string(id)
		}
		if got != want {
			t.Errorf("%s: got %q, want %q", path, got, want)
		}
	}
}
