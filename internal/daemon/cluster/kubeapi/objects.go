package kubeapi

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
)

// strictly makes the server refuse a field that it does not know. By default it drops the field.
func strictly() url.Values { return url.Values{"fieldValidation": {"Strict"}} }

// CreatePod returns the pod as the server stored it. If the name is taken, [IsConflict] holds for the error.
func (c *Client) CreatePod(ctx context.Context, pod Pod) (Pod, error) {
	pod.Type = Type{APIVersion: "v1", Kind: "Pod"}
	var stored Pod
	r := request{method: http.MethodPost, resource: "pods", query: strictly(), body: pod}
	if err := c.call(ctx, r, &stored); err != nil {
		return Pod{}, fmt.Errorf("cannot create pod %s: %w", pod.Name, err)
	}
	return stored, nil
}

// Pod returns one pod.
func (c *Client) Pod(ctx context.Context, name string) (Pod, error) {
	var pod Pod
	if err := c.call(ctx, request{method: http.MethodGet, resource: "pods", name: name}, &pod); err != nil {
		return Pod{}, fmt.Errorf("cannot read pod %s: %w", name, err)
	}
	return pod, nil
}

type deleteOptions struct {
	Preconditions struct {
		UID string `json:"uid,omitempty"`
	} `json:"preconditions"`
}

// DeletePod asks for a pod to be ended, within its grace period, and removed. If uid is set, another pod of the same
// name is left alone. A pod that does not exist is no error. Success does not mean that its processes have ended.
func (c *Client) DeletePod(ctx context.Context, name, uid string) error {
	if err := c.remove(ctx, "pods", name, uid); err != nil {
		return fmt.Errorf("cannot delete pod %s: %w", name, err)
	}
	return nil
}

// CreateSecret stores a Secret. If the name is taken, [IsConflict] holds for the error.
func (c *Client) CreateSecret(ctx context.Context, secret Secret) error {
	secret.Type = Type{APIVersion: "v1", Kind: "Secret"}
	if err := c.call(ctx, request{method: http.MethodPost, resource: "secrets", body: secret}, nil); err != nil {
		return fmt.Errorf("cannot create Secret %s: %w", secret.Name, err)
	}
	return nil
}

// DeleteSecret removes a Secret. One that does not exist is no error.
func (c *Client) DeleteSecret(ctx context.Context, name string) error {
	if err := c.remove(ctx, "secrets", name, ""); err != nil {
		return fmt.Errorf("cannot delete Secret %s: %w", name, err)
	}
	return nil
}

func (c *Client) remove(ctx context.Context, resource, name, uid string) error {
	if name == "" {
		return errors.New("no name was given") // the request would delete them all
	}
	var options deleteOptions
	options.Preconditions.UID = uid
	err := c.call(ctx, request{method: http.MethodDelete, resource: resource, name: name, body: options}, nil)
	if IsNotFound(err) || (uid != "" && IsConflict(err)) {
		return nil
	}
	return err
}

// ServiceIP returns the address of a Service, which stays the same when the pods behind it change.
func (c *Client) ServiceIP(ctx context.Context, name string) (string, error) {
	var service struct {
		Spec struct {
			ClusterIP string `json:"clusterIP"`
		} `json:"spec"`
	}
	if err := c.call(ctx, request{method: http.MethodGet, resource: "services", name: name}, &service); err != nil {
		return "", fmt.Errorf("cannot read Service %s: %w", name, err)
	}
	if ip := service.Spec.ClusterIP; ip != "" && ip != "None" {
		return ip, nil
	}
	return "", fmt.Errorf("cannot use Service %s: it has no cluster IP", name)
}
