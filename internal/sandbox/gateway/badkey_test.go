package gateway

import (
	"net/http"
	"strings"
	"testing"
)

func TestOnlyARefusedKeyIsNotToBeRetried(t *testing.T) {
	for status, final := range map[int]bool{http.StatusUnauthorized: true, http.StatusTooManyRequests: false} {
		r := newRig(t, func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(status) })
		_, got := r.post(messages, `{"messages":[]}`, asAnthropic)
		if strings.Contains(got, "X-Should-Retry:[false]") != final {
			t.Errorf("for %d the agent gets %s", status, got)
		}
	}
}
