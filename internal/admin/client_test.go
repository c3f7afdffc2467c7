package admin_test

import (
	"io"
	"log"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/warmgate/warmgate/internal/admin"
	kit "github.com/warmgate/warmgate/internal/testkit"
)

func TestPlainHTTPToATLSListenerIsNamed(t *testing.T) {
	server := httptest.NewUnstartedServer(nil)
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	defer server.Close()
	client, err := admin.NewClient(server.Listener.Addr().String(), "")
	kit.Must(t, err)
	if _, err := client.Status(t.Context()); err == nil || !strings.Contains(err.Error(), "--admin "+server.URL) {
		t.Errorf("got %v", err)
	}
}
