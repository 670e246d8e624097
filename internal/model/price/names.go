package price

import (
	"regexp"
	"slices"
	"strings"

	"github.com/belay/belay/internal/base/lazy"
)

// Key returns the form in which names are compared. Providers write one version as both 4.5 and 4-5.
func Key(model string) string {
	return strings.ReplaceAll(strings.ToLower(strings.TrimSpace(model)), ".", "-")
}

// These match what a Key may have around the name of its model.
var (
	// Bedrock's revision, as in -v1:0, or the size of the context, which claude adds.
	revision = lazy.Regexp(`(-v\d+:\d+|-v1|\[1m\])$`)
	date     = lazy.Regexp(`([-@]20\d\d-?[01]\d-?[0-3]\d|-latest)$`)
	// The folders of an ARN or of Gemini's API, or a maker's name at a reseller.
	folder = lazy.Regexp(`^(arn:.*/|(models|anthropic|openai|google|gemini)/)`)
	region = lazy.Regexp(`^(us-gov|us|eu|apac|au|jp|ca|in)-`)
	vendor = lazy.Regexp(`^(global-)?(anthropic|openai)-`)
)

// spellings returns the keys under which a list may have a model, the most exact first.
func spellings(model string) []string {
	return strip(model, revision, date, folder, region, vendor)
}

// strip returns the key of a model, and what is left of it without each combination of these parts.
func strip(model string, parts ...func() *regexp.Regexp) []string {
	all := []string{Key(model)}
	for _, part := range parts {
		for _, name := range all {
			if shorter := part().ReplaceAllString(name, ""); !slices.Contains(all, shorter) {
				all = append(all, shorter)
			}
		}
	}
	return all
}
