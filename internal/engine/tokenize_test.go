package engine

import (
	"net/http"
	"slices"
	"strings"
	"testing"
)

func TestTokensReadsEachFormOfReply(t *testing.T) {
	for _, reply := range []string{`{"count":2,"tokens":[4,2]}`, `{"token_ids":[4,2]}`, ` [{"token_ids":[4,2]},{"token_ids":[9]}]`} {
		if ids, err := answering(http.StatusOK, reply).Tokens(t.Context(), "/p", nil, []uint32{1}); !slices.Equal(ids, []uint32{1, 4, 2}) {
			t.Errorf("%s: got %v, %v", reply, ids, err)
		}
	}
	for _, reply := range []string{`secret`, `{}`, `[]`, `{"tokens":["secret"]}`, `{"tokens":[-1]}`} {
		if _, err := answering(http.StatusOK, reply).Tokens(t.Context(), "/p", nil, nil); err == nil || strings.Contains(err.Error(), "secret") {
			t.Errorf("%s: got %v", reply, err)
		}
	}
}

func TestTokensSendsTheKeyAndReportsTheStatus(t *testing.T) {
	body := []byte(`{"model":"m","prompt":"Hello"}`)
	if ids, err := simulated(t, "sglang", "key").Tokens(t.Context(), "/v1/tokenize", body, nil); len(ids) == 0 {
		t.Errorf("with the key: %v", err)
	}
	_, err := simulated(t, "sglang", "wrong").Tokens(t.Context(), "/v1/tokenize", body, nil)
	if StatusOf(err) != http.StatusUnauthorized || !strings.HasPrefix(err.Error(), "POST /v1/tokenize") {
		t.Errorf("without it: %v", err)
	}
}
