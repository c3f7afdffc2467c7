package config

import (
	"testing"

	"github.com/warmgate/warmgate/proxy/media"
)

func TestOriginsAreStoredAsBrowsersSendThem(t *testing.T) {
	c := launch{yaml: "backend: []\ncors-origin:\n- HTTPS://Chat.Example.com:443/\n- http://[::1]:3000, app://notes\n- '*'"}.load(t)
	equal(t, c.CORSOrigins, []string{"https://chat.example.com", "http://[::1]:3000", "app://notes", "*"})
	for _, text := range []string{"example.com", "localhost:3000", "https://example.com/chat", "https://*.example.com", "https://u@example.com", "null"} {
		launch{args: "--backend a:1 --cors-origin " + text}.refused(t, "is not an origin")
	}
}

func TestMediaHostsAreAList(t *testing.T) {
	var want []media.Exception
	for _, text := range []string{"minio:9000", "10.0.0.0/8", "file:///data"} {
		e, err := media.ParseException(text)
		equal(t, err, nil)
		want = append(want, e)
	}
	equal(t, launch{args: "--backend a:1 --media-hosts minio:9000,10.0.0.0/8 --media-hosts file:///data"}.load(t).MediaHosts, want)
	equal(t, launch{args: "--backend a:1", env: []string{"WARMGATE_MEDIA_HOSTS=minio:9000 10.0.0.0/8 file:///data"}}.load(t).MediaHosts, want)
	launch{yaml: "backend: []\nmedia-hosts: http://minio/bucket"}.refused(t, `c.yaml:2: media-hosts: "http://minio/bucket" is not a host`)
}
