//go:build e2e && linux

package kubernetes

import (
	"fmt"
	"net/http"
	"slices"
	"testing"

	"github.com/tidwall/gjson"

	kit "github.com/warmgate/warmgate/internal/testkit"
)

// checkPrivileges asks the API server what the chart's account may do that an account with no role may not.
func (r *release) checkPrivileges(t *testing.T) {
	routers, nobody := r.as(t, releaseName), r.as(t, "default")
	const readSlices = `[{"verbs":["list","watch"],"apiGroups":["discovery.k8s.io"],"resources":["endpointslices"]}]`
	for namespace, want := range map[string]string{routerNamespace: readSlices, engineNamespace: readSlices, "default": "[]", "kube-system": "[]"} {
		common := rules(t, nobody, namespace)
		extra := slices.DeleteFunc(rules(t, routers, namespace), func(rule string) bool { return slices.Contains(common, rule) })
		kit.Equal(t, "rights in "+namespace, fmt.Sprint(extra), want)
	}

	kit.Must(t, routers.get(slicesPath(engineNamespace), nil))
	for _, path := range []string{
		"/apis/discovery.k8s.io/v1/endpointslices", slicesPath("default"),
		corePath(routerNamespace, "secrets", releaseName+"-generated"), corePath(engineNamespace, "pods", ""),
	} {
		wantError(t, routers.get(path, nil), "403 Forbidden")
	}
	wantError(t, routers.call(http.MethodPost, slicesPath(engineNamespace), object{}, nil), "403 Forbidden")
	kit.Equal(t, "what is left of the Job's rights", r.run(t, "kubectl", "get", "serviceaccount,role,rolebinding", releaseName+"-init", "--ignore-not-found"), "")
}

func (r *release) as(t *testing.T, account string) api {
	t.Helper()
	token, err := r.accountToken(routerNamespace, account)
	kit.Must(t, err)
	return api{r.client, r.url, token}
}

func rules(t *testing.T, a api, namespace string) (all []string) {
	t.Helper()
	var review string
	kit.Must(t, a.call(http.MethodPost, "/apis/authorization.k8s.io/v1/selfsubjectrulesreviews", object{"spec": object{"namespace": namespace}}, &review))
	kit.Equal(t, "the review is incomplete", gjson.Get(review, "status.incomplete").Raw, "false")
	for _, rule := range gjson.Get(review, "status.[resourceRules,nonResourceRules]|@flatten").Array() {
		all = append(all, rule.Get("@ugly").Raw)
	}
	return all
}
