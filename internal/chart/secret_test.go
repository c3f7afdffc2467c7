package chart_test

import (
	"encoding/base64"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"path"
	"strings"
	"sync"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"

	"github.com/warmgate/warmgate/internal/chart"
	kit "github.com/warmgate/warmgate/internal/testkit"
)

// apiServer keeps Secrets by name, and refuses to read the one named "forbidden".
type apiServer struct{ secrets sync.Map }

func (a *apiServer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	name := path.Base(r.URL.Path)
	if r.Method == http.MethodPatch {
		var secret corev1.Secret
		if json.NewDecoder(r.Body).Decode(&secret) == nil {
			a.secrets.Store(name, secret)
		}
	}
	switch secret, found := a.secrets.Load(name); {
	case name == "forbidden":
		w.WriteHeader(http.StatusForbidden)
	case !found:
		w.WriteHeader(http.StatusNotFound)
	default:
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(secret)
	}
}

func (a *apiServer) init(t *testing.T, name, from string) (token, key string, changed bool, err error) {
	server := httptest.NewServer(a)
	defer server.Close()
	changed, err = chart.Secret{Namespace: "gateway", Name: name, From: from}.Init(t.Context(), &rest.Config{Host: server.URL})
	stored, _ := a.secrets.Load(name)
	secret, _ := stored.(corev1.Secret)
	return string(secret.Data["admin-token"]), string(secret.Data["cluster-key"]), changed, err
}

func TestValuesAreRandomAndMadeOnlyOnce(t *testing.T) {
	var api, otherAPI apiServer
	token, key, _, err := api.init(t, "a", "missing")
	kit.Must(t, err)
	decoded, err := base64.StdEncoding.DecodeString(key)
	kit.Must(t, err)
	kit.Equal(t, "bytes of the key", len(decoded), 32)

	tokenAgain, keyAgain, changed, err := api.init(t, "a", "missing")
	kit.Must(t, err)
	kit.Equal(t, "changed", changed || tokenAgain != token || keyAgain != key, false)

	otherToken, otherKey, _, err := otherAPI.init(t, "a", "missing")
	kit.Must(t, err)
	kit.Equal(t, "the same release elsewhere shares a value", otherToken == token || otherKey == key, false)
}

func TestOwnValuesWinAndThenThoseOfTheEarlierSecret(t *testing.T) {
	var api apiServer
	api.secrets.Store("a", corev1.Secret{Data: map[string][]byte{"admin-token": []byte("edited")}})
	api.secrets.Store("earlier", corev1.Secret{Data: map[string][]byte{"admin-token": []byte("old"), "cluster-key": []byte("in use")}})
	token, key, _, err := api.init(t, "a", "earlier")
	kit.Must(t, err)
	kit.Equal(t, "values", token+", "+key, "edited, in use")
}

func TestSecretThatCannotBeReadIsNotTakenForMissing(t *testing.T) {
	var api apiServer
	token, _, _, err := api.init(t, "a", "forbidden")
	if err == nil || !strings.Contains(err.Error(), "reading the Secret forbidden") || token != "" {
		t.Errorf("got the token %q and the error %v", token, err)
	}
}
