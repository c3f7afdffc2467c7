package upstream

import (
	"crypto/tls"
	"crypto/x509"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"
)

func TestThePoolClosesWhatItWillNotReuse(t *testing.T) {
	later := time.Now().Add(time.Hour)
	for name, end := range map[string]func(*Conn){
		"idle too long":        func(c *Conn) { c.Release(time.Now().Add(-maxIdle)); c.pool.reap() },
		"idle at close":        func(c *Conn) { c.Release(later); c.pool.Close() },
		"released after close": func(c *Conn) { c.pool.Close(); c.Release(later) },
		"aborted":              func(c *Conn) { c.Abort(); c.Release(later); c.pool.Idle() },
	} {
		conn, engine := dial(t, okLine+"Content-Length: 0\r\n\r\n")
		check(t, send(conn, patience))
		end(conn)
		if _, err := io.ReadAll(engine); err != nil || conn.pool.Idle() != nil {
			t.Errorf("%s: still open or pooled: %v", name, err)
		}
	}
}

func TestTLSIsVerifiedAndReused(t *testing.T) {
	engine := httptest.NewUnstartedServer(http.NotFoundHandler())
	engine.Config.ErrorLog = log.New(io.Discard, "", 0)
	engine.StartTLS()
	defer engine.Close()
	pool, roots := NewPool(engine.Listener.Addr().String(), nil), x509.NewCertPool()
	defer pool.Close()
	if _, err := pool.Dial(t.Context(), &tls.Config{RootCAs: roots}); err == nil {
		t.Fatal("an unknown certificate is accepted")
	}
	roots.AddCert(engine.Certificate())
	conn, err := pool.Dial(t.Context(), &tls.Config{RootCAs: roots})
	check(t, err)
	for range 3 {
		check(t, conn.Send([][]byte{[]byte("GET / HTTP/1.1\r\n"), []byte("Host: a\r\n\r\n")}, time.Now(), patience))
		check(t, conn.Relay(new(collector), patience))
		conn.Release(time.Now().Add(time.Hour))
		if pool.Idle() != conn {
			t.Fatal("not reused")
		}
	}
	conn.close()
}
