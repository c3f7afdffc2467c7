package main

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"time"
)

// control leaves no idle connection in the proxy under test.
var control = &http.Client{Transport: &http.Transport{DisableKeepAlives: true, DisableCompression: true}}

// get returns the body of a 200 reply. It sends the bearer token unless that is empty.
func get(ctx context.Context, url, token string) ([]byte, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, url, http.NoBody)
	if err != nil {
		return nil, err
	}
	if token != "" {
		req.Header.Set("Authorization", "Bearer "+token)
	}
	resp, err := control.Do(req)
	if err != nil {
		return nil, err
	}
	defer func() { _ = resp.Body.Close() }()
	body, err := io.ReadAll(resp.Body)
	if resp.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("GET %s: %s: %.200q", url, resp.Status, body)
	}
	return body, err
}

// await polls until check passes.
func await(ctx context.Context, check func() error) error {
	for {
		notReady := check()
		if notReady == nil {
			return nil
		}
		if err := sleep(ctx, 20*time.Millisecond); err != nil {
			return fmt.Errorf("never ready: %w (last try: %w)", err, notReady)
		}
	}
}
