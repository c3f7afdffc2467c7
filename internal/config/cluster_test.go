package config

import (
	"bytes"
	"encoding/base64"
	"testing"
)

func clusterKey(b byte) (key []byte, text string) {
	key = bytes.Repeat([]byte{b}, clusterKeySize)
	return key, base64.StdEncoding.EncodeToString(key)
}

func TestClusterSettings(t *testing.T) {
	first, firstText := clusterKey(0xfb)
	second, secondText := clusterKey(2)
	c := launch{
		args:  "--backend a:1 --cluster-listen :7946 --cluster-advertise fd00::1 --join Routers.example,10.0.0.2:1 --join [fd00::2] --cluster-key-file key",
		files: map[string]string{"key": "\ufeff" + firstText + "\r\n" + secondText[:len(secondText)-1] + ",\r\n"},
	}.load(t)
	equal(t, c.ClusterAdvertise, "[fd00::1]:0")
	equal(t, c.Join, []string{"routers.example:0", "10.0.0.2:1", "[fd00::2]:0"})
	equal(t, c.ClusterKeys, [][]byte{first, second})

	keyless := c
	keyless.ClusterKeys = nil
	equal(t, NeedsRestart(c, keyless), []string{"cluster-key-file"})
	launch{args: "--backend a:1 --cluster-listen 127.0.0.1:7946 --join localhost:7947 --join ::1"}.load(t)
}

func TestBadClusterSettings(t *testing.T) {
	for args, want := range map[string]string{
		"--cluster-listen :7946":                                    "--cluster-listen: :7946 is beyond loopback, so gossip needs a key",
		"--cluster-listen 127.0.0.1:1 --join 10.0.0.2":              "--join: 10.0.0.2 is beyond loopback",
		"--cluster-listen 127.0.0.1:1 --cluster-advertise 10.0.0.2": "--cluster-advertise: 10.0.0.2 is beyond loopback",
		"--cluster-listen 127.0.0.1:8080":                           "is taken by listen",
		"--join a":                                                  "--join: needs cluster-listen",
		"--cluster-advertise a":                                     "--cluster-advertise: needs cluster-listen",
		"--join http://a:1":                                         "is not a router's HOST[:PORT]",
		"--join 7946":                                               "is not a router's HOST[:PORT]",
		"--join a:99999":                                            "is not a router's HOST[:PORT]",
		"--cluster-advertise 0.0.0.0":                               "is not a router's HOST[:PORT]",
	} {
		launch{args: "--backend a:1 " + args}.refused(t, want)
	}
	for _, key := range []string{"hunter2", "hunter2hunter2hunter2hunter2hunt", ","} {
		launch{args: "--backend a:1 --cluster-listen :1", env: []string{"WARMGATE_CLUSTER_KEY=" + key}}.refused(t, "WARMGATE_CLUSTER_KEY: ")
	}
	launch{yaml: "cluster-key: hunter2"}.refused(t, "secrets do not belong in this file")
}
