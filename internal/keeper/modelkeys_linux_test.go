package keeper

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/belay/belay/internal/model/spec"
	"github.com/belay/belay/internal/sandbox/credential"
	"github.com/belay/belay/internal/sandbox/egress"
	"github.com/belay/belay/policies"
)

// A provider stands in for the network, and keeps the login that it was last sent.
type provider struct{ login string }

func (p *provider) RoundTrip(r *http.Request) (*http.Response, error) {
	p.login = r.Header.Get("Authorization")
	return &http.Response{StatusCode: http.StatusUnauthorized, Body: http.NoBody}, nil
}

func TestOpenRoutersKeyCannotMakeAnother(t *testing.T) {
	t.Parallel()
	models := map[string]string{"OPENROUTER_API_KEY": "the-real-key"}
	rule, _ := policies.ParseRule("openrouter.ai")
	broker, err := credential.New(credential.Config{
		ModelKeys: directModelKeys(models, policies.Network{Allow: []policies.Rule{rule}}),
		Values:    models, Policy: policies.Default, Sent: func(string, string) {}, Withheld: func(spec.LeftOut) {},
	})
	if err != nil {
		t.Fatal(err)
	}
	env, _ := broker.Equip(nil, credential.Sandbox{Read: func(string) []byte { return nil }})
	for path, want := range map[string]string{
		"chat/completions": "Bearer the-real-key", "key": "Bearer the-real-key", "auth/keys/code": "", "keys": "",
	} {
		request := httptest.NewRequest(http.MethodPost, "https://openrouter.ai/api/v1/"+path, nil)
		request.Header.Set("Authorization", "Bearer "+env["OPENROUTER_API_KEY"])
		var p provider
		reply, err := broker.RoundTrip(request, egress.Target{Host: "openrouter.ai", Port: 443}, &p)
		if err != nil {
			t.Fatal(err)
		}
		text, _ := io.ReadAll(reply.Body)
		_ = reply.Body.Close()
		if p.login != want || strings.Contains(string(text), "[credentials.") {
			t.Errorf("%s got %q, and the agent was told %q", path, p.login, text)
		}
	}
}
