package app

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"os"

	"github.com/warmgate/warmgate/internal/config"
	"github.com/warmgate/warmgate/internal/fleet/capacity"
	"github.com/warmgate/warmgate/internal/fleet/discovery"
)

// files is what the settings name on disk. All of it is opened before any setting is applied.
type files struct {
	certificate *tls.Certificate // nil without TLS
	backendTLS  *tls.Config
	capacity    *capacity.Results
	discovery   discovery.Settings
	accessLog   io.WriteCloser // nil for none
}

// close closes the access log of settings that are not going to be used.
func (f files) close() error {
	if f.accessLog == nil {
		return nil
	}
	return f.accessLog.Close()
}

func openFiles(cfg config.Config, stdout io.Writer) (f files, err error) {
	if cfg.TLSCert != "" {
		certificate, err := tls.LoadX509KeyPair(cfg.TLSCert, cfg.TLSKey)
		if err != nil {
			return f, fmt.Errorf("tls-cert and tls-key: %w", err)
		}
		f.certificate = &certificate
	}
	if f.backendTLS, err = BackendTLS(cfg); err != nil {
		return f, err
	}
	if f.capacity, err = capacity.Open(cfg.Capacity); err != nil {
		return f, fmt.Errorf("capacity: %w", err)
	}
	if f.discovery, err = discovery.NewSettings(cfg); err != nil {
		return f, err
	}
	if f.accessLog, err = openAccessLog(cfg.AccessLog, stdout); err != nil {
		return f, fmt.Errorf("access-log: %w", err)
	}
	return f, nil
}

// BackendTLS is how a router with these settings speaks TLS to engines.
func BackendTLS(cfg config.Config) (*tls.Config, error) {
	client := &tls.Config{MinVersion: tls.VersionTLS12, NextProtos: []string{"http/1.1"}, ClientSessionCache: tls.NewLRUClientSessionCache(1024)}
	if cfg.BackendCA != "" {
		pem, err := os.ReadFile(cfg.BackendCA)
		if err != nil {
			return nil, fmt.Errorf("backend-ca: %w", err)
		}
		if client.RootCAs = x509.NewCertPool(); !client.RootCAs.AppendCertsFromPEM(pem) {
			return nil, fmt.Errorf("backend-ca: %s holds no PEM certificate", cfg.BackendCA)
		}
	}
	if cfg.BackendTLSCert != "" {
		certificate, err := tls.LoadX509KeyPair(cfg.BackendTLSCert, cfg.BackendTLSKey)
		if err != nil {
			return nil, fmt.Errorf("backend-tls-cert and backend-tls-key: %w", err)
		}
		client.Certificates = []tls.Certificate{certificate}
	}
	return client, nil
}

// serverTLS looks the certificate up for each handshake, so that a renewed one needs no restart.
func (r *Router) serverTLS() *tls.Config {
	return &tls.Config{
		MinVersion:     tls.VersionTLS12,
		NextProtos:     []string{"http/1.1"},
		GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return r.certificate.Load(), nil },
	}
}
