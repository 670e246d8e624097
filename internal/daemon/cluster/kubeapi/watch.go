package kubeapi

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"github.com/belay/belay/internal/base/wait"
)

const (
	// pageSize is the number of pods in one answer to a list.
	pageSize = 500
	// watchFor is how long the server keeps one watch open.
	watchFor = 10 * time.Minute
)

// A PodHandler learns what happens to pods. Its functions are called one at a time, and each may be nil.
type PodHandler struct {
	// Changed gets a pod that is new or has changed.
	Changed func(Pod)
	// Gone gets a pod that was removed. If that happened during a gap in the watch, only its metadata is set.
	Gone func(Pod)
	// Synced is called after each complete list. Every pod that exists has then been given to Changed.
	Synced func()
	// Reachable gets the error when the watch fails, and nil when it works again.
	Reachable func(error)
}

// WatchPods reports the pods that match a label selector, and then every change to them, until ctx ends.
// After a failure it resumes where it was. It lists again only if the server has forgotten that point.
func (c *Client) WatchPods(ctx context.Context, selector string, h PodHandler) {
	w := &podWatch{client: c, selector: selector, handler: h, known: map[string]Meta{}}
	newBackoff := func() wait.Backoff { return wait.Backoff{First: 100 * time.Millisecond, Max: 5 * time.Second} }
	backoff := newBackoff()
	for {
		began := time.Now()
		err := w.follow(ctx)
		switch {
		case ctx.Err() != nil:
			return
		case isStale(err):
			w.version = ""
		case err != nil:
			w.setReachable(fmt.Errorf("cannot watch pods: %w", err))
		}
		if time.Since(began) > time.Minute {
			backoff = newBackoff()
		}
		if !wait.Sleep(ctx, backoff.Next()) {
			return
		}
	}
}

// isStale reports whether the server cannot resume at a version. It answers 504 if the version lies in its future,
// as after its database was restored.
func isStale(err error) bool {
	return hasCode(err, http.StatusGone) || hasCode(err, http.StatusGatewayTimeout)
}

type podWatch struct {
	client   *Client
	selector string
	handler  PodHandler
	// version is where to resume. It is empty when a list is needed.
	version string
	// known holds, by UID, the pods that the handler has been told of.
	known  map[string]Meta
	failed bool
}

func (w *podWatch) setReachable(err error) {
	if w.handler.Reachable != nil && (err != nil || w.failed) {
		w.handler.Reachable(err)
	}
	w.failed = err != nil
}

func (w *podWatch) changed(pod Pod) {
	if old, ok := w.known[pod.UID]; ok && old.ResourceVersion == pod.ResourceVersion {
		return
	}
	w.known[pod.UID] = pod.Meta
	if w.handler.Changed != nil {
		w.handler.Changed(pod)
	}
}

func (w *podWatch) gone(pod Pod) {
	delete(w.known, pod.UID)
	if w.handler.Gone != nil {
		w.handler.Gone(pod)
	}
}

// follow lists if it must, and then reads one watch to its end.
func (w *podWatch) follow(ctx context.Context) error {
	if w.version == "" {
		if err := w.list(ctx); err != nil {
			return err
		}
	}
	ctx, cancel := context.WithTimeout(ctx, watchFor+callTimeout)
	defer cancel()
	query := url.Values{
		"labelSelector":       {w.selector},
		"watch":               {"true"},
		"resourceVersion":     {w.version},
		"allowWatchBookmarks": {"true"},
		"timeoutSeconds":      {strconv.Itoa(int(watchFor.Seconds()))},
	}
	body, err := w.client.open(ctx, request{method: http.MethodGet, resource: "pods", query: query})
	if err != nil {
		return err
	}
	defer body.Close()
	w.setReachable(nil)
	events := json.NewDecoder(body)
	for err == nil {
		err = w.next(events)
	}
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}

func (w *podWatch) next(events *json.Decoder) error {
	var event struct {
		Type   string          `json:"type"`
		Object json.RawMessage `json:"object"`
	}
	if err := events.Decode(&event); err != nil {
		return err
	}
	if event.Type == "ERROR" {
		refusal := &Error{}
		if err := json.Unmarshal(event.Object, refusal); err != nil {
			return err
		}
		return refusal
	}
	var pod Pod
	if err := json.Unmarshal(event.Object, &pod); err != nil {
		return err
	}
	switch event.Type {
	case "ADDED", "MODIFIED":
		w.changed(pod)
	case "DELETED":
		w.gone(pod)
	}
	w.version = pod.ResourceVersion
	return nil
}

// list reports how the pods differ from those that the handler knows. Removals come first, since a new pod may have
// an old one's name.
func (w *podWatch) list(ctx context.Context) error {
	pods, version, err := w.client.listPods(ctx, w.selector)
	if err != nil {
		return err
	}
	present := make(map[string]bool, len(pods))
	for _, pod := range pods {
		present[pod.UID] = true
	}
	for uid, meta := range w.known {
		if !present[uid] {
			w.gone(Pod{Meta: meta})
		}
	}
	for _, pod := range pods {
		w.changed(pod)
	}
	w.version = version
	if w.handler.Synced != nil {
		w.handler.Synced()
	}
	return nil
}

func (c *Client) listPods(ctx context.Context, selector string) (pods []Pod, version string, err error) {
	query := url.Values{"labelSelector": {selector}, "limit": {strconv.Itoa(pageSize)}}
	for {
		var page struct {
			Meta struct {
				Version  string `json:"resourceVersion"`
				Continue string `json:"continue"`
			} `json:"metadata"`
			Items []Pod `json:"items"`
		}
		if err := c.call(ctx, request{method: http.MethodGet, resource: "pods", query: query}, &page); err != nil {
			return nil, "", err
		}
		pods = append(pods, page.Items...)
		if page.Meta.Continue == "" {
			return pods, page.Meta.Version, nil
		}
		query.Set("continue", page.Meta.Continue)
	}
}
