package gateway

import (
	"net/url"
	"strings"

	"github.com/belay/belay/internal/base/scrub"
)

// shortestSecret is the shortest key that is hidden in a model's answer too,
// not only in errors. Local servers take words such as "ollama" for a key.
const shortestSecret = 16

// redactor takes keys out of what an upstream says, in each form that a server might quote them in.
// An event ends in a line break, which no key holds, so none is delayed.
func (u upstream) redactor(shortest int) *scrub.Blanker {
	blanks := map[string]string{}
	for _, key := range u.real {
		if len(key) < shortest {
			continue
		}
		for _, form := range []string{key, url.QueryEscape(key), strings.ReplaceAll(key, "/", `\/`)} {
			blanks[form] = "***"
		}
	}
	return scrub.NewBlanker(blanks)
}
