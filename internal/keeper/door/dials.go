package door

import "context"

// BeforeDial sets a function that may delay or fail each allowed connection. Call it before Serve.
func (d *Door) BeforeDial(check func(ctx context.Context, target string) error) {
	d.gate.BeforeDial = check
}
