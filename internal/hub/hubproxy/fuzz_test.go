package hubproxy

import (
	"net/url"
	"path"
	"reflect"
	"strings"
	"testing"

	"github.com/belay/belay/participant"
)

// FuzzVet wants what passes the door to have one spelling, which reaches no barred route.
func FuzzVet(f *testing.F) {
	f.Add("post", "/v1/rooms/r/messages?a=b+c", "key", []byte(`{"body": "x"}`))
	f.Add("GET", "/v1/rooms/../%6fwners/me", "", []byte{})
	f.Add("POST", "/v1//agents/./enroll/", "k", []byte(`[]`))
	f.Fuzz(func(t *testing.T, method, target, key string, body []byte) {
		sent, route, err := checkRequest(participant.Request{Method: method, Path: target, Key: key, Body: body})
		if err != nil {
			return
		}
		u, err := url.Parse("http://hub" + sent.Path)
		if err != nil || u.Host != "hub" || u.Path != route || path.Clean(route) != route {
			t.Fatalf("%q is sent for the route %q: %v", sent.Path, route, err)
		}
		for _, barred := range []string{"/v1/owners/", "/v1/agents/enroll/", "/v1/sessions/"} {
			if strings.HasPrefix(strings.ToLower(route)+"/", barred) && route != activityPath {
				t.Errorf("%q passed", route)
			}
		}
		if again, _, err := checkRequest(sent); len(sent.Path) <= maxPath && (err != nil || !reflect.DeepEqual(again, sent)) {
			t.Errorf("%+v becomes %+v: %v", sent, again, err)
		}
	})
}
