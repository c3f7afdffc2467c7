package app

import (
	"github.com/cespare/xxhash/v2"

	"github.com/warmgate/warmgate/internal/cluster"
	"github.com/warmgate/warmgate/internal/config"
	"github.com/warmgate/warmgate/internal/fleet"
	"github.com/warmgate/warmgate/internal/fleet/attest"
	"github.com/warmgate/warmgate/proxy"
	"github.com/warmgate/warmgate/routing"
	"github.com/warmgate/warmgate/routing/tenant"
)

// The functions in this file give each part of the router its share of the settings.

// slowStartChecks is the number of health intervals in which a replica that returns regains its share.
const slowStartChecks = 10

func requiresPrefill(cfg config.Config) bool { return cfg.PrefillFallback == "refuse" }

func routingSettings(cfg config.Config) routing.Settings {
	return routing.Settings{
		Routing: cfg.Routing, Aliases: cfg.Aliases,
		Tenants:     tenant.Roster{Several: len(cfg.APIKeys) > 1 || cfg.TenantHeader != "", Rules: cfg.Tenants},
		MaxInFlight: cfg.MaxInFlight, QueueSize: cfg.QueueSize, QueueTimeout: cfg.QueueTimeout, MaxHold: cfg.MaxHold,
		QueueBytes: int(cfg.MaxBuffered / 2), EngineWait: cfg.FirstByteTimeout,
		Retries: cfg.Retries, RetryBudget: cfg.RetryBudget, Resumes: cfg.Resumes,
		HungAfter: cfg.HealthTimeout, EjectAfter: cfg.HealthFailures, SlowStart: slowStartChecks * cfg.HealthInterval,
		TokenizeTimeout: cfg.TokenizeTimeout, LocalPrefill: cfg.LocalPrefillTokens, RequirePrefill: requiresPrefill(cfg),
	}
}

func proxySettings(cfg config.Config, files files) proxy.Settings {
	s := proxy.Settings{
		SessionHeader: cfg.SessionHeader, RouteHeaders: cfg.RouteHeaders, MediaHosts: cfg.MediaHosts, CORSOrigins: cfg.CORSOrigins,
		MaxBody: cfg.MaxBody, MaxBuffered: cfg.MaxBuffered, MaxHeader: cfg.MaxHeader,
		IdleTimeout: cfg.IdleTimeout, UploadTimeout: cfg.UploadTimeout, SendTimeout: cfg.SendTimeout, KeepAlive: cfg.KeepAlive,
		EngineKey: cfg.BackendKey, HandoffKey: cfg.HandoffKey, EngineTLS: files.backendTLS,
		ConnectTimeout: cfg.ConnectTimeout, PrefillTimeout: cfg.PrefillTimeout,
		FirstByteTimeout: cfg.FirstByteTimeout, StreamIdleTimeout: cfg.StreamIdleTimeout,
		Keys: map[string]string{}, TenantHeader: cfg.TenantHeader,
	}
	for _, key := range cfg.APIKeys {
		s.Keys[key.Secret] = key.Name
	}
	return s
}

func fleetSettings(cfg config.Config, files files) fleet.Settings {
	return fleet.Settings{
		Key: cfg.BackendKey, TLS: files.backendTLS, ConnectTimeout: cfg.ConnectTimeout,
		HealthInterval: cfg.HealthInterval, HealthTimeout: cfg.HealthTimeout, HealthFailures: cfg.HealthFailures,
		RequirePrefill: requiresPrefill(cfg), Capacity: files.capacity, Clustered: cfg.ClusterListen != "",
	}
}

func attestSettings(cfg config.Config) attest.Settings {
	return attest.Settings{
		Routing: cfg.Routing, Tokenizers: cfg.Tokenizers, Interval: cfg.AttestInterval, LocalPrefill: cfg.LocalPrefillTokens > 0,
		Credentials: xxhash.Sum64String(cfg.BackendKey) ^ digest([]string{cfg.BackendCA, cfg.BackendTLSCert}),
	}
}

func clusterSettings(cfg config.Config) cluster.Settings {
	return cluster.Settings{Join: cfg.Join, Keys: cfg.ClusterKeys}
}
