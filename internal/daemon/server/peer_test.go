package server

import (
	"strings"
	"testing"

	"github.com/belay/belay/internal/model/api"
)

func TestANewerKeeperIsRefused(t *testing.T) {
	p := &peer{server: &server{greeted: func() {}}, ready: make(chan struct{})}
	close(p.ready)
	_, err := p.join(t.Context(), api.JoinParams{Version: api.Version + 1})
	if err == nil || !strings.Contains(err.Error(), "speaks version 1, and this keeper 2") {
		t.Errorf("got %v", err)
	}
}
