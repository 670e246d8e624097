package keeper

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/belay/belay/internal/keeper/door"
)

// The variables that tell an agent where its door is, and the token for it.
const (
	DoorVariable  = door.AddressVariable
	TokenVariable = door.TokenVariable
)

const hookTimeout = 5 * time.Second

// PostHook is called inside a sandbox, and tells the keeper of a harness's event.
func PostHook(ctx context.Context, event string, payload io.Reader) error {
	if err := post(ctx, door.HookPath+url.PathEscape(event), payload); err != nil {
		return fmt.Errorf("cannot report %s: %w", event, err)
	}
	return nil
}

// PostUptake is called inside a sandbox, and returns the boot prompt's nonce to the keeper.
func PostUptake(ctx context.Context, nonce string) error {
	if err := post(ctx, door.UptakePath, strings.NewReader(nonce)); err != nil {
		return fmt.Errorf("cannot confirm the instructions: %w", err)
	}
	return nil
}

func post(ctx context.Context, path string, body io.Reader) error {
	address := os.Getenv(DoorVariable)
	if address == "" {
		return errors.New("this is not inside an agent's sandbox")
	}
	ctx, cancel := context.WithTimeout(ctx, hookTimeout)
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, address+path, body)
	if err != nil {
		return err
	}
	req.Header.Set("Authorization", "Bearer "+os.Getenv(TokenVariable))
	resp, err := new(http.Transport).RoundTrip(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusNoContent {
		why, _ := io.ReadAll(io.LimitReader(resp.Body, 1000))
		return fmt.Errorf("the keeper answered %s: %s", resp.Status, bytes.TrimSpace(why))
	}
	return nil
}
