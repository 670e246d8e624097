package kubeapi

import (
	"context"
	"fmt"
	"net/http"
)

// accessReview asks the server what the caller may do.
type accessReview struct {
	Type
	Spec struct {
		Attributes struct {
			Namespace string `json:"namespace"`
			Verb      string `json:"verb"`
			Resource  string `json:"resource"`
			Name      string `json:"name,omitempty"`
		} `json:"resourceAttributes"`
	} `json:"spec"`
	Status struct {
		Allowed bool `json:"allowed"`
	} `json:"status,omitzero"`
}

// Can reports whether the client may do something to one object or, if name is empty, to any of that kind.
func (c *Client) Can(ctx context.Context, verb, resource, name string) (bool, error) {
	review := accessReview{Type: Type{APIVersion: "authorization.k8s.io/v1", Kind: "SelfSubjectAccessReview"}}
	asked := &review.Spec.Attributes
	asked.Namespace, asked.Verb, asked.Resource, asked.Name = c.config.Namespace, verb, resource, name
	r := request{method: http.MethodPost, path: "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews", body: review}
	if err := c.call(ctx, r, &review); err != nil {
		return false, fmt.Errorf("cannot ask for its rights: %w", err)
	}
	return review.Status.Allowed, nil
}
