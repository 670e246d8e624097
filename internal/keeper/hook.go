package keeper

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"time"
)

// The variables that tell an agent where its door is, and the token for it.
const (
	DoorVariable  = "BELAY_DOOR"
	TokenVariable = "BELAY_TOKEN"
)

const (
	hookPath    = "/v1/hooks/"
	hookTimeout = 5 * time.Second
)

// PostHook is called inside a sandbox, and tells the keeper of a harness's event.
func PostHook(ctx context.Context, event string, payload io.Reader) error {
	door := os.Getenv(DoorVariable)
	if door == "" {
		return fmt.Errorf("cannot report %s: this is not inside an agent's sandbox", event)
	}
	ctx, cancel := context.WithTimeout(ctx, hookTimeout)
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, door+hookPath+url.PathEscape(event), payload)
	if err != nil {
		return err
	}
	req.Header.Set("Authorization", "Bearer "+os.Getenv(TokenVariable))
	resp, err := new(http.Transport).RoundTrip(req)
	if err != nil {
		return fmt.Errorf("cannot report %s: %w", event, err)
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusNoContent {
		return fmt.Errorf("cannot report %s: the keeper answered %s", event, resp.Status)
	}
	return nil
}
