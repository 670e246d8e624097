package participant

import "context"

// Reach reports whether the identity's hub answers. It sends no token.
func (id Identity) Reach(ctx context.Context) error {
	_, err := locate(id.ServerURL, id.home).exchange(ctx, request{path: "/health/live"})
	return err
}
