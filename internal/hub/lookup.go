package hub

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"sync"
	"time"

	"github.com/warmgate/warmgate/internal/pause"
)

const (
	lookupTimeout = 15 * time.Second // for each request
	// maxTotalWait bounds the sum of the waits for a rate limit. After it, no more requests are sent.
	maxTotalWait = 2 * time.Minute
	// A hub that fails this many requests in a row is down, and waiting on it for each model would take hours.
	maxFailures = 8
)

var errGivenUp = errors.New("the hub was not asked, since it keeps failing or limiting our rate")

// MetadataClient looks up the metadata of many models. It is safe for concurrent use, and a rate limit delays all its callers.
type MetadataClient struct {
	client *client

	mu       sync.Mutex
	retryAt  time.Time     // no request is sent before this
	waited   time.Duration // for rate limits, in all
	failures int           // in a row
}

// NewMetadataClient reads the HF_* variables.
func NewMetadataClient() *MetadataClient { return &MetadataClient{client: newClient()} }

// Facts looks org/model[@revision] up in the cache, then on the hub. With an error, some facts may still be known.
// A refusal is a [*StatusError], unless the cache had the model.
func (q *MetadataClient) Facts(ctx context.Context, name string) (f Facts, err error) {
	m, err := parseModel(name)
	if err != nil {
		return f, err
	}
	if repo, err := m.repository(sharedCache()); err == nil && repo.commit(m.revision) != "" {
		f, _ = FolderFacts(repo.snapshot(repo.commit(m.revision))) // An error only means that the hub is asked.
		f.Created = time.Time{}                                    // The folder's time is that of the download.
	}
	cached := f.Known()
	switch {
	case offline() && cached:
		return f, nil
	case offline():
		return f, errors.New("it is not in the cache, and HF_HUB_OFFLINE is set")
	case !cached:
		if err := q.get(ctx, q.client.fileURL(m, configFile), f.readConfig); err != nil {
			return Facts{}, err
		}
	}
	var listing struct {
		Created time.Time `json:"createdAt"`
		Files   []struct {
			Name string `json:"rfilename"`
			Size int64  `json:"size"`
		} `json:"siblings"`
	}
	address := fmt.Sprintf("%s/api/models/%s/revision/%s?blobs=true", q.client.endpoint, m.id, url.PathEscape(m.revision))
	readListing := func(r io.Reader) error { return json.NewDecoder(io.LimitReader(r, maxListing)).Decode(&listing) }
	if err := q.get(ctx, address, readListing); err != nil {
		return f, errors.New("its size and age are unknown: " + err.Error())
	}
	sizes := map[string]int64{}
	for _, file := range listing.Files {
		sizes[file.Name] = file.Size
	}
	f.Created = listing.Created
	f.WeightBytes = 0 // The listing replaces what the cache showed.
	f.setWeightBytes(sizes)
	return f, nil
}

// get repeats a request for as long as the hub answers 429.
func (q *MetadataClient) get(ctx context.Context, address string, read func(io.Reader) error) error {
	backoff := pause.Backoff{Min: time.Second, Max: maxTotalWait}
	for {
		if err := q.waitToSend(ctx); err != nil {
			return err
		}
		err := q.getOnce(ctx, address, read)
		refusal, answered := errors.AsType[*StatusError](err)
		if !answered || refusal.Status != http.StatusTooManyRequests {
			q.recordResult(err)
			return err
		}
		q.delayRequests(max(refusal.RetryAfter, backoff.Next()))
	}
}

func (q *MetadataClient) recordResult(err error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if errors.Is(err, errUnreachable) {
		q.failures++
	} else {
		q.failures = 0
	}
}

// delayRequests holds back every request, unless another one has already met the same rate limit.
func (q *MetadataClient) delayRequests(delay time.Duration) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if now := time.Now(); !now.Before(q.retryAt) {
		q.retryAt = now.Add(delay)
		q.waited += delay
	}
}

func (q *MetadataClient) getOnce(ctx context.Context, address string, read func(io.Reader) error) error {
	ctx, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()
	reply, err := q.client.send(ctx, http.MethodGet, address)
	if err != nil {
		return err
	}
	defer reply.Body.Close()
	return read(reply.Body)
}

func (q *MetadataClient) waitToSend(ctx context.Context) error {
	q.mu.Lock()
	delay := time.Until(q.retryAt)
	givenUp := q.waited > maxTotalWait || q.failures >= maxFailures
	q.mu.Unlock()
	if givenUp {
		return errGivenUp
	}
	if !pause.For(ctx, delay) {
		return ctx.Err()
	}
	return nil
}

// ValidID reports whether name is org/model, with or without @revision.
func ValidID(name string) bool {
	_, err := parseModel(name)
	return err == nil
}
