package testkit

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"net"
	"os"
	"path/filepath"
	"testing"
	"time"
)

// Certificate is a self-signed certificate for 127.0.0.1, in files and in memory.
type Certificate struct {
	CertFile, KeyFile string
	Pair              tls.Certificate
	Roots             *x509.CertPool
}

// NewCertificate makes one that serves for servers and clients alike.
func NewCertificate(t testing.TB) Certificate {
	t.Helper()
	public, private, err := ed25519.GenerateKey(nil)
	Must(t, err)
	template := &x509.Certificate{NotAfter: time.Now().Add(time.Hour), IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	Must(t, err)
	key, err := x509.MarshalPKCS8PrivateKey(private)
	Must(t, err)

	dir := t.TempDir()
	c := Certificate{CertFile: filepath.Join(dir, "cert.pem"), KeyFile: filepath.Join(dir, "key.pem"), Roots: x509.NewCertPool()}
	Must(t, os.WriteFile(c.CertFile, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate}), 0o600))
	Must(t, os.WriteFile(c.KeyFile, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}), 0o600))
	c.Pair, err = tls.LoadX509KeyPair(c.CertFile, c.KeyFile)
	Must(t, err)
	c.Roots.AddCert(c.Pair.Leaf)
	return c
}
