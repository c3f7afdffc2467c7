package app

import (
	"reflect"
	"testing"

	"github.com/warmgate/warmgate/internal/config"
	"github.com/warmgate/warmgate/proxy"
)

func TestProxysDefaultsAreThoseOfServe(t *testing.T) {
	got := proxySettings(config.Default(), files{})
	got.Keys = nil
	if want := proxy.DefaultSettings(); !reflect.DeepEqual(got, want) {
		t.Errorf("serve has %+v, and package proxy %+v", got, want)
	}
}
