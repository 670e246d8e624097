package sandbox

import "context"

// Try opens a sandbox and closes it again, and says what it would enforce.
func Try(ctx context.Context, s Spec) (Report, error) {
	b, err := Open(ctx, s)
	if err != nil {
		return Report{}, err
	}
	return b.Report, b.Close(ctx)
}
