// Package chart does the work of the Helm chart that a template cannot do.
package chart

import (
	"context"
	"crypto/rand"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
)

// generators make the values of the Secret, by key.
var generators = map[string]func() string{
	"admin-token": rand.Text,
	"cluster-key": func() string {
		key := make([]byte, 32)
		rand.Read(key)
		return base64.StdEncoding.EncodeToString(key)
	},
}

// Secret names the Secret that holds a release's admin token and cluster key.
type Secret struct {
	Namespace, Name string
	// From, if set, names a Secret whose values are taken in place of new ones. It need not exist.
	From string
}

// Init gives the Secret the values that it lacks, and reports whether it lacked any. It never changes a value.
// A template cannot do this: where it has no view of the cluster, it makes a new key each time that it is rendered.
func (s Secret) Init(ctx context.Context, config *rest.Config) (changed bool, err error) {
	client, err := newClient(config)
	if err != nil {
		return false, err
	}
	current, err := s.read(ctx, client, s.Name)
	if err != nil {
		return false, err
	}
	earlier, err := s.read(ctx, client, s.From)
	if err != nil {
		return false, err
	}
	data := map[string][]byte{}
	for key, generate := range generators {
		if data[key] = earlier[key]; data[key] == nil {
			data[key] = []byte(generate())
		}
	}
	maps.Copy(data, current)
	if len(data) == len(current) {
		return false, nil
	}
	return true, s.write(ctx, client, data)
}

// read returns nil if there is no such Secret.
func (s Secret) read(ctx context.Context, client *rest.RESTClient, name string) (map[string][]byte, error) {
	if name == "" {
		return nil, nil
	}
	var secret corev1.Secret
	err := client.Get().Namespace(s.Namespace).Resource("secrets").Name(name).Do(ctx).Into(&secret)
	if err != nil && !apierrors.IsNotFound(err) {
		return nil, fmt.Errorf("reading the Secret %s: %w", name, err)
	}
	return secret.Data, nil
}

// write uses server-side apply, because only then can a Role limit the right to create a Secret to one name.
func (s Secret) write(ctx context.Context, client *rest.RESTClient, data map[string][]byte) error {
	body, err := json.Marshal(corev1.Secret{APIVersion: "v1", Kind: "Secret", Name: s.Name, Data: data})
	if err != nil {
		return err
	}
	request := client.Patch(types.ApplyPatchType).Namespace(s.Namespace).Resource("secrets").Name(s.Name)
	if err := request.Param("fieldManager", "warmgate").Body(body).Do(ctx).Error(); err != nil {
		return fmt.Errorf("writing the Secret %s: %w", s.Name, err)
	}
	return nil
}

// newClient returns a client for Secrets only. The generated clientset would link in every API group.
func newClient(config *rest.Config) (*rest.RESTClient, error) {
	scheme := runtime.NewScheme()
	scheme.AddKnownTypes(corev1.SchemeGroupVersion, &corev1.Secret{})
	metav1.AddToGroupVersion(scheme, corev1.SchemeGroupVersion)
	config = rest.CopyConfig(config)
	config.APIPath = "/api"
	config.GroupVersion = &corev1.SchemeGroupVersion
	config.NegotiatedSerializer = serializer.NewCodecFactory(scheme).WithoutConversion()
	return rest.RESTClientFor(config)
}
