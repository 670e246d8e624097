// Package stdio has what the pty and pipe drivers share: the agent's input, and the recording of its output.
package stdio

import (
	"context"
	"errors"
	"os"
	"sync"
	"time"
)

// DrainTimeout bounds the wait for a dead agent's last output to be shown.
const DrainTimeout = 2 * time.Second

// ErrBusy means that input could not be written in time.
var ErrBusy = errors.New("the agent is not reading what was typed at it before")

// AgentInput is the agent's standard input, which a person and belay share.
type AgentInput struct {
	file *os.File
	// turn is held by whoever may press keys.
	turn chan struct{}
	// writing keeps one writer's bytes together.
	writing sync.Mutex
}

// NewAgentInput takes a file that supports deadlines.
func NewAgentInput(f *os.File) *AgentInput { return &AgentInput{file: f, turn: make(chan struct{}, 1)} }

// Hold keeps a person's keys back until release is called. Calling release again does nothing.
func (in *AgentInput) Hold(ctx context.Context) (release func(), err error) {
	select {
	case in.turn <- struct{}{}:
		return sync.OnceFunc(func() { <-in.turn }), nil
	case <-ctx.Done():
		return nil, ErrBusy
	}
}

// Type writes the text whole, or fails.
func (in *AgentInput) Type(ctx context.Context, text string) error {
	// The deadline also frees an earlier writer that the agent has left stuck.
	fired := make(chan struct{})
	stop := context.AfterFunc(ctx, func() {
		defer close(fired)
		_ = in.file.SetWriteDeadline(time.Now())
	})
	in.writing.Lock()
	defer in.writing.Unlock()
	_, err := in.file.WriteString(text)
	if !stop() {
		<-fired
		_ = in.file.SetWriteDeadline(time.Time{})
	}
	return err
}

// Write passes on a person's keys, as soon as nobody holds them back.
func (in *AgentInput) Write(p []byte) (int, error) {
	in.turn <- struct{}{}
	defer func() { <-in.turn }()
	return len(p), in.Type(context.Background(), string(p))
}
