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
	// After this much waiting in all, a hub that limits our rate is asked no more.
	maxBackOff   = 2 * time.Minute
	firstBackOff = time.Second
	// A hub that fails this many requests in a row is down, and waiting on it for each model would take hours.
	maxFailures = 8
)

var errGivenUp = errors.New("the hub was not asked, since it keeps failing or limiting our rate")

// Inquirer looks up many models. It is safe for concurrent use, and all its users back off together.
type Inquirer struct {
	client *client

	mu       sync.Mutex
	restTill time.Time
	rested   time.Duration
	failures int
}

// NewInquirer reads the HF_* variables.
func NewInquirer() *Inquirer { return &Inquirer{client: newClient()} }

// Facts looks org/model[@revision] up in the cache, then on the hub. With an error, some facts may still be known.
// A refusal is a [*StatusError], unless the cache had the model.
func (q *Inquirer) Facts(ctx context.Context, name string) (f Facts, err error) {
	m, err := parseModel(name)
	if err != nil {
		return f, err
	}
	if repo, err := m.repository(); err == nil && repo.commit(m.revision) != "" {
		f, _ = FolderFacts(repo.snapshot(repo.commit(m.revision))) // The hub may know more.
		f.Created = time.Time{}                                    // That was when it was downloaded.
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
	if err := q.get(ctx, address, func(r io.Reader) error { return json.NewDecoder(io.LimitReader(r, maxListing)).Decode(&listing) }); err != nil {
		return f, errors.New("its size and age are unknown: " + err.Error())
	}
	sizes := map[string]int64{}
	for _, file := range listing.Files {
		sizes[file.Name] = file.Size
	}
	f.Created, f.WeightBytes = listing.Created, 0
	f.weigh(sizes)
	return f, nil
}

func (q *Inquirer) get(ctx context.Context, address string, read func(io.Reader) error) error {
	for backOff := firstBackOff; ; backOff *= 2 {
		if err := q.awaitTurn(ctx); err != nil {
			return err
		}
		err := q.getOnce(ctx, address, read)
		refusal, answered := errors.AsType[*StatusError](err)
		limited := answered && refusal.Status == http.StatusTooManyRequests
		q.mu.Lock()
		switch now := time.Now(); {
		case limited && !now.Before(q.restTill): // Otherwise another request has been told the same.
			rest := max(refusal.RetryAfter, backOff)
			q.restTill, q.rested = now.Add(rest), q.rested+rest
		case errors.Is(err, errUnreachable):
			q.failures++
		case !limited:
			q.failures = 0
		}
		q.mu.Unlock()
		if !limited {
			return err
		}
	}
}

func (q *Inquirer) getOnce(ctx context.Context, address string, read func(io.Reader) error) error {
	ctx, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()
	reply, err := q.client.send(ctx, http.MethodGet, address)
	if err != nil {
		return err
	}
	defer reply.Body.Close()
	return read(reply.Body)
}

func (q *Inquirer) awaitTurn(ctx context.Context) error {
	q.mu.Lock()
	rest, givenUp := time.Until(q.restTill), q.rested > maxBackOff || q.failures >= maxFailures
	q.mu.Unlock()
	if givenUp {
		return errGivenUp
	}
	if !pause.For(ctx, rest) {
		return ctx.Err()
	}
	return nil
}

// ValidID reports whether name is org/model, with or without @revision.
func ValidID(name string) bool {
	_, err := parseModel(name)
	return err == nil
}
