package keeper

import (
	"context"
	"os"
	"sync"
	"time"

	"github.com/belay/belay/internal/keeper/delivery"
)

// drainTimeout bounds the wait for a dead agent's last output to be shown.
const drainTimeout = 2 * time.Second

// stdio joins the agent's standard streams to the keeper's own.
type stdio interface {
	delivery.Keyboard
	// onlyListening reports whether the agent can do nothing until input comes.
	onlyListening() bool
	// openInput lets a pipe's input through, which waits until the boot prompt has gone ahead. It is called once.
	openInput()
	// drain waits a little for the last output, once the tree is dead.
	// It returns why output was lost, if any was.
	drain() error
	// flush waits for all of it, however slow its reader, or until ctx ends.
	flush(ctx context.Context)
	close()
}

// inlet is the agent's input, which a person and belay share.
type inlet struct {
	file *os.File
	// turn is held by whoever may press keys.
	turn chan struct{}
	// writing keeps one writer's bytes together.
	writing sync.Mutex
}

func newInlet(f *os.File) *inlet { return &inlet{file: f, turn: make(chan struct{}, 1)} }

func (in *inlet) Hold(ctx context.Context) (release func(), err error) {
	select {
	case in.turn <- struct{}{}:
		return sync.OnceFunc(func() { <-in.turn }), nil
	case <-ctx.Done():
		return nil, errBusyInput
	}
}

func (in *inlet) Type(ctx context.Context, text string) error {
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

// pass writes a person's keys, in their turn.
func (in *inlet) pass(p []byte) error {
	in.turn <- struct{}{}
	defer func() { <-in.turn }()
	return in.Type(context.Background(), string(p))
}
