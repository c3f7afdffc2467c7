package hub

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"time"
)

const (
	// resolveTimeout is short because a hub that does not answer delays start-up, even if the model is cached.
	resolveTimeout = 10 * time.Second
	maxRedirects   = 10
)

type client struct {
	http            *http.Client
	endpoint, token string
}

func newClient() *client {
	transport := &http.Transport{
		Proxy:                 http.ProxyFromEnvironment,
		ResponseHeaderTimeout: 30 * time.Second,
		DisableKeepAlives:     true, // a handful of requests, once
	}
	return &client{&http.Client{Transport: transport, CheckRedirect: checkRedirect}, endpoint(), token()}
}

// checkRedirect keeps the token from the hosts that large files are redirected to. By itself, net/http
// would pass it on to subdomains, other ports and plain HTTP.
func checkRedirect(next *http.Request, earlier []*http.Request) error {
	if len(earlier) >= maxRedirects {
		return errors.New("too many redirects")
	}
	if hub := earlier[0].URL; next.URL.Scheme != hub.Scheme || next.URL.Host != hub.Host {
		next.Header.Del("Authorization")
	}
	return nil
}

// resolve returns the commit that m's revision stands for.
func (c *client) resolve(ctx context.Context, m model) (commit string, err error) {
	ctx, cancel := context.WithTimeout(ctx, resolveTimeout)
	defer cancel()
	resp, err := c.request(ctx, http.MethodHead, m, tokenizerFile)
	if err != nil {
		return "", err
	}
	defer resp.Body.Close()
	// For a large file, it is the redirect that names the commit.
	for hop := resp; hop != nil; hop = hop.Request.Response {
		if commit := hop.Header.Get("X-Repo-Commit"); commitHash.MatchString(commit) {
			return commit, nil
		}
	}
	return "", errors.New("the reply names no commit: check that HF_ENDPOINT is a Hugging Face hub")
}

// request returns a response only if its status is 200.
func (c *client) request(ctx context.Context, method string, m model, file string) (*http.Response, error) {
	return c.send(ctx, method, c.fileURL(m, file))
}

func (c *client) fileURL(m model, file string) string {
	return fmt.Sprintf("%s/%s/resolve/%s/%s", c.endpoint, m.id, url.PathEscape(m.revision), file)
}

// StatusError is a reply from the hub with a status other than 200.
type StatusError struct {
	Status     int
	RetryAfter time.Duration
	reason     error
}

func (e *StatusError) Error() string { return e.reason.Error() }
func (e *StatusError) Unwrap() error { return e.reason }

var errUnreachable = errors.New("cannot reach")

func (c *client) send(ctx context.Context, method, address string) (*http.Response, error) {
	req, err := http.NewRequestWithContext(ctx, method, address, nil)
	if err != nil {
		return nil, errors.New("HF_ENDPOINT is not a URL")
	}
	req.Header.Set("User-Agent", "warmgate")
	if c.token != "" {
		req.Header.Set("Authorization", "Bearer "+c.token)
	}
	resp, err := c.http.Do(req)
	if err != nil {
		// The error's URL is dropped, since after a redirect it holds a signature.
		if urlErr, ok := errors.AsType[*url.Error](err); ok {
			err = urlErr.Err
		}
		return nil, fmt.Errorf("%w %s: %w", errUnreachable, req.URL.Host, err)
	}
	if resp.StatusCode != http.StatusOK {
		resp.Body.Close()
		seconds, _ := strconv.ParseUint(resp.Header.Get("Retry-After"), 10, 31) // It is 0 if the header is missing.
		return nil, &StatusError{resp.StatusCode, time.Duration(seconds) * time.Second, c.statusCause(resp.StatusCode)}
	}
	return resp, nil
}

func (c *client) statusCause(status int) error {
	switch status {
	case http.StatusUnauthorized, http.StatusForbidden:
		advice := "set HF_TOKEN to the token of an account that has access"
		if c.token != "" {
			advice = "check that the token is valid and that its account has accepted the model's terms"
		}
		// The hub does not tell unauthorized clients whether a private model exists.
		return fmt.Errorf("%w (HTTP %d): the model is gated, private or misspelt; %s", ErrDenied, status, advice)
	case http.StatusNotFound:
		return fmt.Errorf("%w on the hub: the model, the revision or the file does not exist", ErrNotFound)
	default:
		return fmt.Errorf("the hub answered HTTP %d", status)
	}
}
