package discovery

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/url"

	discoveryv1 "k8s.io/api/discovery/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/client-go/rest"

	"github.com/warmgate/warmgate/internal/config"
)

// service is the source of a k8s+ look-up.
type service struct {
	*Kubernetes
	lookup    config.Lookup
	namespace string
	log       *slog.Logger
}

func (s service) query(ctx context.Context) answer {
	defer s.closeIdleConnections()
	list, err := s.list(withClientLog(ctx, s.log))
	if err != nil {
		return answer{err: s.describeError("list", err)}
	}
	a := s.answerFrom(list.Items)
	a.endpoints = distinct(a.endpoints)
	return a
}

// list reads the latest state, in one piece. It names no version, so the server cannot answer from an old cache.
func (s service) list(ctx context.Context) (*discoveryv1.EndpointSliceList, error) {
	ctx, cancel := context.WithTimeout(ctx, s.timeout)
	defer cancel()
	list := &discoveryv1.EndpointSliceList{}
	return list, s.request(metav1.ListOptions{}).Do(ctx).Into(list)
}

func (s service) request(options metav1.ListOptions) *rest.Request {
	options.LabelSelector = discoveryv1.LabelServiceName + "=" + s.lookup.Name
	return s.client.Get().Namespace(s.namespace).Resource("endpointslices").MaxRetries(0).
		SpecificallyVersionedParams(&options, metav1.ParameterCodec, metav1.SchemeGroupVersion)
}

func (s service) closeIdleConnections() { utilnet.CloseIdleConnectionsFor(s.client.Client.Transport) }

var errSilent = errors.New("it does not answer")

// describeError explains a failure to list or watch. The text is the same each time, so that a repeated failure is
// logged once.
func (s service) describeError(verb string, err error) error {
	if request, ok := errors.AsType[*url.Error](err); ok {
		err = request.Err // The URL holds a resource version.
	}
	switch {
	case apierrors.IsForbidden(err):
		return fmt.Errorf("may not %s EndpointSlices in namespace %s; bind a Role there with "+
			"{apiGroups: [discovery.k8s.io], resources: [endpointslices], verbs: [list, watch]} (%w)", verb, s.namespace, err)
	case apierrors.IsUnauthorized(err):
		return fmt.Errorf("the API server at %s refuses the credentials", s.config.Host)
	case apierrors.IsNotFound(err):
		return fmt.Errorf("%s does not serve discovery.k8s.io/v1, which came with Kubernetes 1.21", s.config.Host)
	case utilnet.IsTimeout(err):
		err = errSilent
	}
	return fmt.Errorf("the API server at %s: %s", s.config.Host, rootCause(err))
}
