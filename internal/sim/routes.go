package sim

import (
	"cmp"
	"crypto/subtle"
	"maps"
	"net/http"
	"strings"
)

// commonRoutes are served in every dialect.
func commonRoutes() map[string]route {
	return map[string]route{
		"POST /v1/chat/completions":      inference((*exchange).chat),
		"POST /v1/completions":           inference((*exchange).completions),
		"POST /v1/responses":             inference((*exchange).createResponse),
		"POST /v1/messages":              inference((*exchange).messages),
		"POST /v1/audio/transcriptions":  inference((*exchange).transcribe),
		"POST /v1/audio/translations":    inference((*exchange).transcribe),
		"GET /v1/responses/{id}":         (*exchange).getResponse,
		"POST /v1/responses/{id}/cancel": (*exchange).cancelResponse,
		"POST /v1/messages/count_tokens": (*exchange).countTokens,
		"GET /health":                    (*exchange).health,
		"GET /sim/faults":                (*exchange).getFaults,
		"PUT /sim/faults":                (*exchange).putFaults,
		"/":                              (*exchange).notFound,
	}
}

func (e *Engine) handler() http.Handler {
	routes := commonRoutes()
	maps.Copy(routes, modelRoutes())
	maps.Copy(routes, poolingRoutes())
	maps.Copy(routes, e.dialect.routes)
	mux := http.NewServeMux()
	for pattern, answer := range routes {
		mux.Handle(pattern, e.serve(answer))
	}
	mux.Handle("GET "+e.dialect.metricsPath, e.metricsHandler())
	unauthorized := e.serve((*exchange).unauthorized)

	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set(Header, "true")
		if e.authorized(r) {
			mux.ServeHTTP(w, r)
		} else {
			unauthorized(w, r)
		}
	})
}

func (e *Engine) authorized(r *http.Request) bool {
	needsKey := e.dialect.needsKey(r.URL.Path) || strings.HasPrefix(r.URL.Path, "/sim/")
	if e.cfg.APIKey == "" || !needsKey {
		return true
	}
	scheme, key, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	return strings.EqualFold(scheme, "Bearer") && subtle.ConstantTimeCompare([]byte(key), []byte(e.cfg.APIKey)) == 1
}

func (x *exchange) unauthorized() error {
	return x.replyStatus(http.StatusUnauthorized, object{"error": "Unauthorized"})
}

func (x *exchange) notFound() error {
	return x.replyStatus(http.StatusNotFound, object{"detail": "Not Found"})
}

// healthGenerate needs a step of the model. SGLang's /health does too by default, but not where operators make it quick.
func (x *exchange) healthGenerate() error {
	if _, err := x.stallWhile(func(f Faults) bool { return f.Stall || f.stopsModel() }); err != nil {
		return err
	}
	return x.health()
}

func (x *exchange) health() error {
	faults, err := x.stallWhile(func(f Faults) bool { return f.StallHealth })
	if err != nil {
		return err
	}
	if !x.cfg.Instant {
		sleep(x.context(), x.dialect.healthTime)
	}
	x.w.WriteHeader(cmp.Or(faults.HealthStatus, http.StatusOK))
	return nil
}
