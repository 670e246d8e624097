package keeper

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/belay/belay/internal/agent/why"
	"github.com/belay/belay/internal/keeper/door"
)

// The variables that tell an agent where its door is, and the token for it.
const (
	DoorVariable  = door.AddressVariable
	TokenVariable = door.TokenVariable
)

const hookTimeout = 5 * time.Second

// PostHook is called inside a sandbox, and tells the keeper of a harness's event.
// It returns what the hook is to print for the model, which is usually nothing.
func PostHook(ctx context.Context, event string, payload io.Reader) (notice string, err error) {
	if err := post(ctx, door.HookPath+url.PathEscape(event), payload, &notice); err != nil {
		return "", fmt.Errorf("cannot report %s: %w", event, err)
	}
	return notice, nil
}

// PostUptake is called inside a sandbox, and returns the boot prompt's nonce to the keeper.
func PostUptake(ctx context.Context, nonce string) error {
	if err := post(ctx, door.UptakePath, strings.NewReader(nonce), nil); err != nil {
		return fmt.Errorf("cannot confirm the instructions: %w", err)
	}
	return nil
}

// AskWhy is called inside a sandbox, and asks the keeper what that refused or left out. question may be empty.
func AskWhy(ctx context.Context, question string) (report why.Report, err error) {
	if err := post(ctx, door.WhyPath, strings.NewReader(question), &report); err != nil {
		return report, fmt.Errorf("cannot ask about this sandbox: %w", err)
	}
	return report, nil
}

// post calls the keeper. If reply is not nil, it takes the JSON of the answer.
func post(ctx context.Context, path string, body io.Reader, reply any) error {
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
	if reply != nil && resp.StatusCode == http.StatusOK {
		return json.NewDecoder(resp.Body).Decode(reply)
	}
	if resp.StatusCode != http.StatusNoContent {
		cause, _ := io.ReadAll(io.LimitReader(resp.Body, 1000))
		return fmt.Errorf("the keeper answered %s: %s", resp.Status, bytes.TrimSpace(cause))
	}
	return nil
}
