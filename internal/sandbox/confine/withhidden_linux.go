package confine

import "github.com/belay/belay/internal/model/spec"

// WithHidden returns a view whose Hide has all that its HidePatterns hide now, such as the targets of links.
func WithHidden(v spec.View) (spec.View, error) {
	h, err := findHidden(v)
	if err != nil {
		return v, err
	}
	return h.apply(), nil
}
