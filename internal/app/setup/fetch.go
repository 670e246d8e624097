package setup

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/belay/belay/internal/agent/usertools"
)

const (
	// fetchTimeout bounds the questions to one registry.
	fetchTimeout = time.Second
	maxPage      = 256 << 10
)

// A page is the start of a registry's answer.
type page struct {
	text string
	// url is where it came from, after any redirects.
	url *url.URL
}

// fetch gets a path below a registry, with the user's login there. A redirect to another host is not followed: the
// page then has that URL, and no text.
func (f *finding) fetch(ctx context.Context, registry site, path string) (page, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, registry.JoinPath(path).String(), nil)
	if err != nil {
		return page{}, err
	}
	f.logIn(request, registry)
	client := http.Client{CheckRedirect: func(next *http.Request, before []*http.Request) error {
		if next.URL.Host != registry.Host || next.URL.Scheme != registry.Scheme || len(before) > 3 {
			return http.ErrUseLastResponse
		}
		return nil
	}}
	reply, err := client.Do(request)
	if err != nil {
		return page{}, err
	}
	defer reply.Body.Close()
	if elsewhere, err := reply.Location(); err == nil {
		return page{url: elsewhere}, nil
	}
	if reply.StatusCode != http.StatusOK {
		return page{}, fmt.Errorf("status %d", reply.StatusCode)
	}
	text, err := io.ReadAll(io.LimitReader(reply.Body, maxPage))
	return page{string(text), reply.Request.URL}, err
}

// logIn adds the secret that the tool itself would send.
func (f *finding) logIn(request *http.Request, registry site) {
	var found *usertools.Secret
	for _, s := range f.found[usertools.Netrc].Secrets {
		if s.URL.Host == registry.Hostname() && f.name != "cargo" {
			found = &s
		}
	}
	for _, s := range f.found[f.name].Secrets {
		if s.URL.Host == registry.Host && s.URL.Scheme == registry.Scheme && strings.HasPrefix(registry.Path, s.URL.Path) {
			found = &s
		}
	}
	switch {
	case found == nil:
	case found.Login != "":
		request.SetBasicAuth(found.Login, found.Value)
	case f.name == "cargo":
		request.Header.Set("Authorization", found.Value)
	default:
		request.SetBasicAuth(found.Value, "")
	}
}

func (f *finding) noteUnknownDownloads(registry site) {
	f.note(fmt.Sprintf("%s did not say where %s downloads from. If that is another host, belay why will name it",
		registry.Host, f.name))
}
