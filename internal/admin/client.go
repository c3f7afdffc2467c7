package admin

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/warmgate/warmgate/routing"
)

const (
	clientTimeout = 10 * time.Second
	maxReply      = 64 << 20
)

// Client talks to a router's admin listener.
type Client struct {
	root  *url.URL
	token string
	http  http.Client
}

// NewClient returns a client of the listener at address, a URL or host:port.
// With no token, it uses the one that a router on this machine generated.
func NewClient(address, token string) (*Client, error) {
	if !strings.Contains(address, "://") {
		address = "http://" + address
	}
	root, err := url.Parse(strings.TrimRight(address, "/"))
	if err != nil || root.Hostname() == "" || root.User != nil || root.Scheme != "http" && root.Scheme != "https" {
		return nil, errors.New("the admin address must look like http://127.0.0.1:8081")
	}
	return &Client{root: root, token: token, http: http.Client{
		Timeout:       clientTimeout,
		Transport:     &http.Transport{DisableKeepAlives: true}, // It ignores HTTP_PROXY, so that no proxy sees the token.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}, nil
}

// Status returns the router's status.
func (c *Client) Status(ctx context.Context) (status Status, err error) {
	err = c.do(ctx, http.MethodGet, "/api/v1/status", &status)
	return status, err
}

// Explain returns what was decided for a recent request.
func (c *Client) Explain(ctx context.Context, id string) (explanation routing.Explanation, err error) {
	err = c.do(ctx, http.MethodGet, "/api/v1/requests/"+url.PathEscape(id), &explanation)
	return explanation, err
}

// Drain stops or resumes new requests to a replica, and returns its status.
func (c *Client) Drain(ctx context.Context, name string, draining bool) (change Change, err error) {
	method := http.MethodDelete
	if draining {
		method = http.MethodPost
	}
	err = c.do(ctx, method, "/api/v1/replicas/"+url.PathEscape(name)+"/drain", &change)
	return change, err
}

// Move drains a replica, has its running answers go on elsewhere, and returns its status.
func (c *Client) Move(ctx context.Context, name string) (change Change, err error) {
	err = c.do(ctx, http.MethodPost, "/api/v1/replicas/"+url.PathEscape(name)+"/move", &change)
	return change, err
}

func (c *Client) do(ctx context.Context, method, path string, result any) error {
	request, err := http.NewRequestWithContext(ctx, method, c.root.String()+path, http.NoBody)
	if err != nil {
		return err
	}
	if method != http.MethodGet {
		request.Header.Set("Authorization", "Bearer "+c.findToken(ctx))
	}
	reply, err := c.http.Do(request)
	if err != nil {
		return fmt.Errorf("no router answers at %s (--admin sets the address): %w", c.root, errors.Unwrap(err))
	}
	defer reply.Body.Close()
	body, err := io.ReadAll(io.LimitReader(reply.Body, maxReply))
	if err != nil {
		return err
	}
	var failure struct {
		Error struct{ Code, Message string }
	}
	_ = json.Unmarshal(body, &failure) // A reply that is not an error leaves failure empty.
	switch {
	case failure.Error.Code == "invalid_admin_token":
		return errors.New("the router refused the admin token: set WARMGATE_ADMIN_TOKEN, or run as the router's user on its machine")
	case failure.Error.Code == "replica_not_found" || failure.Error.Code == "request_not_found":
		return errors.New(failure.Error.Message)
	case reply.StatusCode == http.StatusBadRequest && bytes.Contains(body, []byte("HTTPS server")): // This is net/http's message.
		return fmt.Errorf("%s uses TLS: give --admin https://%s", c.root, c.root.Host)
	case reply.StatusCode != http.StatusOK || json.Unmarshal(body, result) != nil:
		return fmt.Errorf("%s answered %s: is it the admin listener (--admin-listen), not the front door?", c.root, reply.Status)
	}
	return nil
}

func (c *Client) findToken(ctx context.Context) string {
	if c.token != "" {
		return c.token
	}
	port, err := net.DefaultResolver.LookupPort(ctx, "tcp", cmp.Or(c.root.Port(), c.root.Scheme))
	if err != nil {
		return ""
	}
	addresses, err := net.DefaultResolver.LookupNetIP(ctx, "ip", c.root.Hostname())
	if err != nil {
		return ""
	}
	return savedToken(addresses, uint16(port))
}
