package urlpath

import (
	"net/url"
	"path"
	"strings"
	"testing"
)

var cases = []struct {
	pattern, path string
	want          bool
}{
	{"/", "/", true}, {"/", "/a/b", true}, {"/**", "/a", true},
	{"/v1", "/v1", true}, {"/v1/", "/v1", true}, {"/v1/**", "/v1/a/b/", true}, {"/v1", "/%761/a", true},
	{"/v1", "/v10", false}, {"/v1", "/V1", false}, {"/v1", "/", false}, {"/v1", "v1", false}, {"/v1", "*", false},
	{"/v1", "/v1/@scope%2fname", true}, {"/v1", "/v1/.github/a%20b/100%25", true}, {"/@scope%2F*", "/@scope%2fname", true},
	{"/me/*.git", "/me/shop.git/info/refs", true}, {"/me/*.git", "/me/shop", false}, {"/a*b*c", "/abc", true}, {"/ab*b", "/ab", false},
	{"/v1/*", "/v1", false}, {"/repos/*/issues", "/repos/a%2Fkeys/issues", false}, {"/*.json", "/keys;.json", false},
	{"/v1", "/v1/../x", false}, {"/v1", "/v1/%2e%2E/x", false}, {"/v1", "/v1/..%2Fx", false}, {"/v1", "/v1/%252e%252e/x", false},
	{"/v1", "/v1/..;/x", false}, {"/v1", "/v1/..%5Cx", false}, {"/v1", "/v1/.%09./x", false}, {"/v1", "/v1/..%20/x", false},
	{"/v1", "/v1/%EF%BC%8E%EF%BC%8E/x", false}, {"/v1", "/v1/%c0%ae%c0%ae/x", false}, {"/v1", "//v1", false},
	{"/v1", "/v1//x", false}, {"/v1", "/v1%2Fx", false}, {"/v1", "/v1/%", false}, {"/v1", "/v1/%25%32%65%25%32%65/x", false},
}

func TestMatch(t *testing.T) {
	for _, c := range cases {
		if err := Check(c.pattern); err != nil || Match(c.pattern, c.path) != c.want {
			t.Errorf("%s against %s: want %v (%v)", c.path, c.pattern, c.want, err)
		}
	}
}

// FuzzMatch checks that a path which matches stays below the pattern, however often a server decodes and cleans it.
func FuzzMatch(f *testing.F) {
	for _, c := range cases {
		f.Add(c.pattern, c.path)
	}
	f.Fuzz(func(t *testing.T, pattern, given string) {
		if Match(pattern, given) && Check(pattern) == nil && !Covers(pattern, pattern) {
			t.Errorf("%q does not cover itself", pattern)
		}
		if !Match("/v1", given) {
			return
		}
		for text, err := url.PathUnescape(given); err == nil && text != given; text, err = url.PathUnescape(text) {
			given = text
		}
		if read := path.Clean(strings.ReplaceAll(given, `\`, "/")); !strings.HasPrefix(read+"/", "/v1/") {
			t.Errorf("a server could read it as %q", read)
		}
	})
}
